-- WHERE on the padded side is not moved into a left join.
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

CREATE TABLE results (trip INT)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'debezium-json'
);

INSERT INTO results
SELECT trip FROM trips t LEFT JOIN docks d ON t.dock = d.dock
WHERE d.area IS NULL AND t.fare > 1;
