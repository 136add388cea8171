CREATE TABLE a (id INT) WITH (
  'connector' = 'filesystem', 'path' = 'in', 'format' = 'csv', 'source.monitor-interval' = '10 ms');
CREATE TABLE b (id INT) WITH ('connector' = 'print');
INSERT INTO b SELECT * FROM a;
