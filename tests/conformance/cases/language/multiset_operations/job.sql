-- INTERSECT ALL and EXCEPT ALL keep duplicates.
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

CREATE TABLE results (op STRING, dock INT)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'debezium-json'
);

INSERT INTO results
SELECT 'both', dock FROM (
  SELECT dock FROM trips WHERE fare < 6 INTERSECT ALL SELECT dock FROM trips WHERE fare > 3)
UNION ALL
SELECT 'rest', dock FROM (SELECT dock FROM trips EXCEPT ALL SELECT dock FROM docks);
