-- TUMBLE_ROWTIME feeds a second window.
CREATE TABLE trips (
  trip INT,
  rider STRING,
  dock INT,
  fare INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/trips.jsonl', 'format' = 'json');

CREATE TABLE results (closed TIMESTAMP(3), peak BIGINT)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'json'
);

INSERT INTO results
SELECT TUMBLE_END(rt, INTERVAL '2' MINUTE), MAX(n) FROM (
  SELECT TUMBLE_ROWTIME(ts, INTERVAL '30' SECOND) AS rt, COUNT(*) AS n
  FROM trips GROUP BY TUMBLE(ts, INTERVAL '30' SECOND))
GROUP BY TUMBLE(rt, INTERVAL '2' MINUTE);
