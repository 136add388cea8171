CREATE TABLE a (id INT, s STRING) WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'csv');
CREATE TABLE b (id INT, s STRING) WITH ('connector' = 'print');
INSERT INTO b SELECT id, s FROM a WHERE SHA512(REPEAT(s, 100)) <> '';
