CREATE TABLE numbers (id INT) WITH (
  'connector' = 'kafka', 'topic' = 'format-2-in', 'properties.bootstrap.servers' = '${BROKER}',
  'scan.startup.mode' = 'earliest-offset', 'format' = 'json'
);
CREATE TABLE copies (id INT) WITH (
  'connector' = 'kafka', 'topic' = 'format-2-out', 'properties.bootstrap.servers' = '${BROKER}',
  'format' = 'json'
);
INSERT INTO copies SELECT id FROM numbers;
