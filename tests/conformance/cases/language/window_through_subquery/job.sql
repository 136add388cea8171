-- A projection and a filter lie between a window and its aggregate.
CREATE TABLE trips (
  trip INT,
  rider STRING,
  dock INT,
  fare INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/trips.jsonl', 'format' = 'json');

CREATE TABLE results (opened TIMESTAMP(3), who STRING, doubled INT)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'json'
);

INSERT INTO results
SELECT s, who, SUM(twice) FROM (
  SELECT window_start AS s, window_end AS e, COALESCE(rider, '?') AS who, fare * 2 AS twice
  FROM TABLE(TUMBLE(TABLE trips, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) WHERE dock <> 2)
GROUP BY s, e, who;
