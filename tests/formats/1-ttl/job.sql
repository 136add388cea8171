-- Each kind of state that has a TTL. It is too long to pass while the job runs.
SET 'table.exec.state.ttl' = '10 min';
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE events (
  id BIGINT,
  k AS MOD(id, 3),
  v AS MOD(id, 7),
  ts AS TO_TIMESTAMP_LTZ(id, 0),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH (
  'connector' = 'datagen', 'rows-per-second' = '${RATE}',
  'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '299'
);

CREATE VIEW changing AS
SELECT k, v, id FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY MOD(id, 20) ORDER BY ts DESC) AS place FROM events
) WHERE place = 1;

CREATE TABLE `groups` (k BIGINT, n BIGINT, kinds BIGINT)
WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-1-ttl/groups', 'format' = 'debezium-json');

CREATE TABLE `extremes` (k BIGINT, kinds BIGINT, least BIGINT)
WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-1-ttl/extremes', 'format' = 'debezium-json');

CREATE TABLE `firsts` (id BIGINT)
WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-1-ttl/firsts', 'format' = 'json');

CREATE TABLE `leaders` (k BIGINT, id BIGINT)
WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-1-ttl/leaders', 'format' = 'debezium-json');

CREATE TABLE `pairs` (id BIGINT, partner BIGINT)
WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-1-ttl/pairs', 'format' = 'debezium-json');

CREATE TABLE `frames` (id BIGINT, kinds BIGINT, least BIGINT)
WITH ('connector' = 'filesystem', 'path' = '/tmp/weir-format-1-ttl/frames', 'format' = 'json');

EXECUTE STATEMENT SET
BEGIN
  INSERT INTO `groups`
  SELECT k, COUNT(*), COUNT(DISTINCT v) FROM events GROUP BY k;
  INSERT INTO `extremes`
  SELECT k, COUNT(DISTINCT v), MIN(id) FROM changing GROUP BY k;
  INSERT INTO `firsts`
  SELECT id FROM (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY MOD(id, 200) ORDER BY ts) AS place FROM events
  ) WHERE place = 1;
  INSERT INTO `leaders`
  SELECT k, id FROM (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY v, id DESC) AS place FROM events
  ) WHERE place <= 4;
  INSERT INTO `pairs`
  SELECT a.id, b.id FROM events a LEFT JOIN events b ON a.id + 150 = b.id;
  INSERT INTO `frames`
  SELECT id, COUNT(DISTINCT v) OVER w, MIN(v) OVER w
  FROM events WINDOW w AS (PARTITION BY k ORDER BY ts ROWS 9 PRECEDING);
END;
