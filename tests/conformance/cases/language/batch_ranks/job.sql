-- Batch mode ranks without a limit.
SET 'execution.runtime-mode' = 'batch';

CREATE TABLE trips (
  trip INT,
  rider STRING,
  dock INT,
  fare INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/trips.jsonl', 'format' = 'json');

CREATE TABLE results (trip INT, rn BIGINT, place BIGINT, so_far INT)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'json'
);

INSERT INTO results
SELECT trip, ROW_NUMBER() OVER (PARTITION BY dock ORDER BY fare DESC, trip),
  RANK() OVER (ORDER BY dock), SUM(fare) OVER (PARTITION BY rider ORDER BY trip DESC)
FROM trips;
