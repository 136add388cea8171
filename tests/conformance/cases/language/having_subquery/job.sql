-- HAVING compares with a subquery.
CREATE TABLE trips (
  trip INT,
  rider STRING,
  dock INT,
  fare INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/trips.jsonl', 'format' = 'json');

CREATE TABLE docks (
  dock INT,
  area STRING,
  slots INT
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/docks.jsonl', 'format' = 'json');

CREATE TABLE results (rider STRING, n BIGINT)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'debezium-json'
);

INSERT INTO results
SELECT rider, COUNT(*) FROM trips GROUP BY rider
HAVING COUNT(*) > (SELECT COUNT(*) FROM docks WHERE area = 'port');
