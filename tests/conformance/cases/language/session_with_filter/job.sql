-- A filter between a session and its aggregate.
CREATE TABLE trips (
  trip INT,
  rider STRING,
  dock INT,
  fare INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/trips.jsonl', 'format' = 'json');

CREATE TABLE results (rider STRING, opened TIMESTAMP(3), closed TIMESTAMP(3), n BIGINT)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'json'
);

INSERT INTO results
SELECT rider, window_start, window_end, COUNT(*)
FROM TABLE(SESSION(TABLE trips PARTITION BY rider, DESCRIPTOR(ts), INTERVAL '70' SECOND))
WHERE trip <> 3
GROUP BY rider, window_start, window_end;
