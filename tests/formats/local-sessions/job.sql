-- Format 1 stored these sessions in local time. Each key has one for every 40 rows, and all stay open.
SET 'table.local-time-zone' = 'America/New_York';
CREATE TABLE events (
  id BIGINT,
  ts AS TO_TIMESTAMP_LTZ(1720000000 + id * 60 + (id - MOD(id, 40)) * 90, 0),
  WATERMARK FOR ts AS ts - INTERVAL '2' DAY
) WITH ('connector' = 'datagen', 'rows-per-second' = '${RATE}', 'fields.id.kind' = 'sequence',
  'fields.id.start' = '0', 'fields.id.end' = '199');
CREATE TABLE visits (k BIGINT, opened TIMESTAMP(3), closed TIMESTAMP(3), n BIGINT)
  WITH ('connector' = 'print');
INSERT INTO visits
  SELECT MOD(id, 2), SESSION_START(ts, INTERVAL '30' MINUTE), SESSION_END(ts, INTERVAL '30' MINUTE), COUNT(*)
  FROM events GROUP BY SESSION(ts, INTERVAL '30' MINUTE), MOD(id, 2);
