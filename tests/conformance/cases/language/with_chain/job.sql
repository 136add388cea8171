-- WITH tables that read each other, one with a column list.
CREATE TABLE trips (
  trip INT,
  rider STRING,
  dock INT,
  fare INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/trips.jsonl', 'format' = 'json');

CREATE TABLE docks (
  dock INT,
  area STRING,
  slots INT
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/docks.jsonl', 'format' = 'json');

CREATE TABLE results (area STRING, total INT)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'debezium-json'
);

INSERT INTO results
WITH spent (place, total) AS (SELECT dock, SUM(fare) FROM trips GROUP BY dock),
  named AS (SELECT area, total FROM spent JOIN docks ON place = dock)
SELECT area, SUM(total) FROM named GROUP BY area;
