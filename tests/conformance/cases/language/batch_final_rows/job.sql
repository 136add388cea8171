-- Batch mode writes only the final rows of an outer join and its aggregate.
SET 'execution.runtime-mode' = 'batch';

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

CREATE TABLE results (area STRING, n BIGINT)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'json'
);

INSERT INTO results
SELECT area, COUNT(trip) FROM docks d LEFT JOIN trips t ON d.dock = t.dock
GROUP BY area ORDER BY 2 DESC, 1 LIMIT 3;
