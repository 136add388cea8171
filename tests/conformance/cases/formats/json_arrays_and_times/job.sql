-- A top-level array is several rows, and 24:00:00 is the next midnight.
CREATE TABLE ticks (
  id INT,
  ts TIMESTAMP(3),
  small TINYINT,
  body BYTES
) WITH (
  'connector' = 'filesystem',
  'path' = '${CASE}/ticks.jsonl',
  'format' = 'json',
  'json.ignore-parse-errors' = 'true'
);

CREATE TABLE results (
  id INT,
  ts TIMESTAMP(3),
  small TINYINT,
  body BYTES
) WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'json'
);

INSERT INTO results
SELECT * FROM ticks;
