-- Only the second and third places.
CREATE TABLE trips (
  trip INT,
  rider STRING,
  dock INT,
  fare INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/trips.jsonl', 'format' = 'json');

CREATE TABLE results (rider STRING, trip INT, rn BIGINT)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'debezium-json'
);

INSERT INTO results
SELECT rider, trip, rn FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY rider ORDER BY fare NULLS LAST, trip) AS rn FROM trips)
WHERE rn BETWEEN 2 AND 3 AND trip <> 3;
