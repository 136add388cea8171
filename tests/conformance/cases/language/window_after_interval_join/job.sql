-- A time attribute survives an interval join.
CREATE TABLE trips (
  trip INT,
  rider STRING,
  dock INT,
  fare INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/trips.jsonl', 'format' = 'json');

CREATE TABLE results (opened TIMESTAMP(3), n BIGINT)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'json'
);

INSERT INTO results
SELECT TUMBLE_START(a.ts, INTERVAL '1' MINUTE), COUNT(*)
FROM trips a JOIN trips b
  ON a.dock = b.dock AND b.ts > a.ts AND a.ts + INTERVAL '99' SECOND >= b.ts
GROUP BY TUMBLE(a.ts, INTERVAL '1' MINUTE);
