-- SELECT DISTINCT over the bounds of a window.
CREATE TABLE trips (
  trip INT,
  rider STRING,
  dock INT,
  fare INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/trips.jsonl', 'format' = 'json');

CREATE TABLE results (opened TIMESTAMP(3), closed TIMESTAMP(3), dock INT)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'json'
);

INSERT INTO results
SELECT DISTINCT window_start, window_end, dock FROM TABLE(TUMBLE(TABLE trips, DESCRIPTOR(ts), INTERVAL '1' MINUTE));
