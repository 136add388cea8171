-- A LATERAL subquery reads the row to its left.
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

CREATE TABLE results (dock INT, trip INT)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'debezium-json'
);

INSERT INTO results
SELECT d.dock, x.trip FROM docks d,
  LATERAL (SELECT trip FROM trips t WHERE t.dock = d.dock AND t.fare < d.slots) x;
