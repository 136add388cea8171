-- Sessions of all riders, grouped by rider.
CREATE TABLE trips (
  trip INT,
  rider STRING,
  dock INT,
  fare INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/trips.jsonl', 'format' = 'json');

CREATE TABLE results (rider STRING, opened TIMESTAMP(3), n BIGINT)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'debezium-json'
);

INSERT INTO results
SELECT rider, window_start, COUNT(*)
FROM TABLE(SESSION(TABLE trips, DESCRIPTOR(ts), INTERVAL '30' SECOND))
GROUP BY rider, window_start, window_end;
