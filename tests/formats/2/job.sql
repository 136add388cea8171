-- One statement for each kind of state.
CREATE TABLE events (
  id BIGINT,
  k AS MOD(id, 3),
  label AS 'n' || CAST(MOD(id, 50) AS STRING),
  price AS CAST(id * 0.25 AS DECIMAL(10, 2)),
  ts AS TO_TIMESTAMP_LTZ(id, 0),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH (
  'connector' = 'datagen', 'rows-per-second' = '${RATE}',
  'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '299'
);
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE `copies` (id BIGINT, label STRING)
WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-2/copies', 'format' = 'json');

CREATE TABLE `tumbles` (k BIGINT, low BIGINT, n BIGINT, total DECIMAL(38, 2), labels BIGINT)
WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-2/tumbles', 'format' = 'json');

CREATE TABLE `hops` (k BIGINT, ends TIMESTAMP(3), mean DOUBLE)
WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-2/hops', 'format' = 'json');

CREATE TABLE `sessions` (k BIGINT, n BIGINT)
WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-2/sessions', 'format' = 'json');

CREATE TABLE `totals` (k BIGINT, n BIGINT, last_label STRING, ids BIGINT)
WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-2/totals', 'format' = 'debezium-json');

CREATE TABLE `leaders` (k BIGINT, id BIGINT)
WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-2/leaders', 'format' = 'debezium-json');

CREATE TABLE `firsts` (label STRING, id BIGINT)
WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-2/firsts', 'format' = 'debezium-json');

CREATE TABLE `pairs` (a BIGINT, b BIGINT)
WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-2/pairs', 'format' = 'json');

CREATE TABLE `neighbours` (a BIGINT, b BIGINT)
WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-2/neighbours', 'format' = 'json');

CREATE TABLE `running` (id BIGINT, total BIGINT)
WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-2/running', 'format' = 'json');

EXECUTE STATEMENT SET
BEGIN
  INSERT INTO `copies`
  SELECT id, label FROM events;
  INSERT INTO `tumbles`
  SELECT k, MIN(id), COUNT(*), SUM(price), COUNT(DISTINCT label)
  FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
  GROUP BY window_start, window_end, k;
  INSERT INTO `hops`
  SELECT k, window_end, AVG(CAST(id AS DOUBLE))
  FROM TABLE(HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '20' SECOND, INTERVAL '1' MINUTE))
  GROUP BY window_start, window_end, k;
  INSERT INTO `sessions`
  SELECT k, COUNT(*) FROM events GROUP BY SESSION(ts, INTERVAL '10' SECOND), k;
  INSERT INTO `totals`
  SELECT k, COUNT(*), MAX(label), COUNT(DISTINCT MOD(id, 200)) FROM events GROUP BY k;
  INSERT INTO `leaders`
  SELECT k, id FROM (
    SELECT k, id, ROW_NUMBER() OVER (PARTITION BY k ORDER BY MOD(id * 37, 1009)) AS place FROM events
  ) WHERE place <= 2;
  INSERT INTO `firsts`
  SELECT label, id FROM (
    SELECT label, id, ROW_NUMBER() OVER (PARTITION BY label ORDER BY ts) AS place FROM events
  ) WHERE place = 1;
  INSERT INTO `pairs`
  SELECT a.id, b.id FROM events a JOIN events b ON a.id + 150 = b.id;
  INSERT INTO `neighbours`
  SELECT a.id, b.id FROM events a JOIN events b
  ON a.k = b.k AND b.ts BETWEEN a.ts + INTERVAL '1' SECOND AND a.ts + INTERVAL '4' SECOND;
  INSERT INTO `running`
  SELECT id, SUM(id) OVER (PARTITION BY k ORDER BY ts ROWS 3 PRECEDING) FROM events;
END;
