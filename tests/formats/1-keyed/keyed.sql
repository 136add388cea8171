CREATE TABLE notes (id INT PRIMARY KEY NOT ENFORCED, n INT, body STRING) WITH (
  'connector' = 'filesystem', 'path' = 'in', 'format' = 'debezium-json', 'source.monitor-interval' = '10 ms');
CREATE TABLE totals (body STRING, total INT) WITH (
  'connector' = 'filesystem', 'path' = '/tmp/weir-format-1-keyed/totals', 'format' = 'debezium-json',
  'sink.rolling-policy.rollover-interval' = '10 ms', 'sink.rolling-policy.check-interval' = '5 ms');
CREATE TABLE samples (id INT, chance DOUBLE) WITH (
  'connector' = 'filesystem', 'path' = '/tmp/weir-format-1-keyed/samples', 'format' = 'debezium-json',
  'sink.rolling-policy.rollover-interval' = '10 ms', 'sink.rolling-policy.check-interval' = '5 ms');
INSERT INTO totals SELECT body, SUM(n) FROM notes GROUP BY body;
INSERT INTO samples SELECT id, RAND() FROM notes;
