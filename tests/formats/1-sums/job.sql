-- Each kind of sum and variance, in each kind of state that holds accumulators.
CREATE TABLE events (
  id BIGINT,
  k AS MOD(id, 3),
  n AS 100 - id,
  x AS CAST(id AS DOUBLE) / 4,
  price AS CAST(id * 0.25 AS DECIMAL(10, 2)),
  ts AS TO_TIMESTAMP_LTZ(id, 0),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH (
  'connector' = 'datagen', 'rows-per-second' = '${RATE}',
  'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '299'
);
SET 'table.local-time-zone' = 'UTC';

CREATE VIEW changing AS
SELECT k, n, x, price, ts FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY MOD(id, 20) ORDER BY ts DESC) AS place FROM events
) WHERE place = 1;

CREATE TABLE `groups` (
  k BIGINT, ints BIGINT, mean BIGINT, total DOUBLE, spread DOUBLE,
  int_spread BIGINT, price_spread DECIMAL(38, 6)
) WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-1-sums/groups', 'format' = 'debezium-json');

CREATE TABLE `counts` (
  k BIGINT, ints BIGINT, int_spread BIGINT, price_spread DECIMAL(38, 6)
) WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-1-sums/counts', 'format' = 'debezium-json');

CREATE TABLE `changes` (
  k BIGINT, ints BIGINT, mean BIGINT, total DOUBLE, spread DOUBLE,
  int_spread BIGINT, price_spread DECIMAL(38, 6), top BIGINT
) WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-1-sums/changes', 'format' = 'debezium-json');

CREATE TABLE `hops` (
  k BIGINT, ints BIGINT, mean BIGINT, total DOUBLE, spread DOUBLE,
  int_spread BIGINT, price_spread DECIMAL(38, 6)
) WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-1-sums/hops', 'format' = 'json');

CREATE TABLE `latest` (
  k BIGINT, ints BIGINT, mean BIGINT, total DOUBLE, spread DOUBLE,
  int_spread BIGINT, price_spread DECIMAL(38, 6)
) WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-1-sums/latest', 'format' = 'json');

CREATE TABLE `sessions` (
  k BIGINT, ints BIGINT, mean BIGINT, total DOUBLE, spread DOUBLE,
  int_spread BIGINT, price_spread DECIMAL(38, 6)
) WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-1-sums/sessions', 'format' = 'json');

CREATE TABLE `frames` (
  k BIGINT, ints BIGINT, mean BIGINT, total DOUBLE, spread DOUBLE,
  int_spread BIGINT, price_spread DECIMAL(38, 6)
) WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-1-sums/frames', 'format' = 'json');

EXECUTE STATEMENT SET
BEGIN
  INSERT INTO `groups`
  SELECT k, SUM(n), AVG(n), SUM(x), ROUND(VAR_POP(x), 7), VAR_SAMP(n), VAR_POP(price)
  FROM events GROUP BY k;
  INSERT INTO `counts`
  SELECT k, SUM(n), VAR_SAMP(n), VAR_POP(n * 0.5) FROM events GROUP BY k;
  INSERT INTO `changes`
  SELECT k, SUM(n), AVG(n), SUM(x), ROUND(VAR_POP(x), 7), VAR_SAMP(n), VAR_POP(price), MAX(n)
  FROM changing GROUP BY k;
  INSERT INTO `hops`
  SELECT k, SUM(n), AVG(n), SUM(x), ROUND(VAR_POP(x), 7), VAR_SAMP(n), VAR_POP(price)
  FROM TABLE(HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '20' SECOND, INTERVAL '1' MINUTE))
  GROUP BY window_start, window_end, k;
  INSERT INTO `latest`
  SELECT k, SUM(n), AVG(n), SUM(x), ROUND(VAR_POP(x), 7), VAR_SAMP(n), VAR_POP(price)
  FROM TABLE(TUMBLE(TABLE changing, DESCRIPTOR(ts), INTERVAL '1' HOUR))
  GROUP BY window_start, window_end, k;
  INSERT INTO `sessions`
  SELECT k, SUM(n), AVG(n), SUM(x), ROUND(VAR_POP(x), 7), VAR_SAMP(n), VAR_POP(price)
  FROM events GROUP BY SESSION(ts, INTERVAL '10' SECOND), k;
  INSERT INTO `frames`
  SELECT id, SUM(n) OVER w, AVG(n) OVER w, SUM(x) OVER w, ROUND(VAR_POP(x) OVER w, 7),
    VAR_SAMP(n) OVER w, VAR_POP(price) OVER w
  FROM events WINDOW w AS (PARTITION BY k ORDER BY ts ROWS 3 PRECEDING);
END;
