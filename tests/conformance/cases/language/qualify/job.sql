-- QUALIFY keeps the two dearest trips of each rider.
CREATE TABLE trips (
  trip INT,
  rider STRING,
  dock INT,
  fare INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/trips.jsonl', 'format' = 'json');

CREATE TABLE results (rider STRING, trip INT, place BIGINT)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'debezium-json'
);

INSERT INTO results
SELECT rider, trip, ROW_NUMBER() OVER (PARTITION BY rider ORDER BY fare DESC, trip) AS place
FROM trips QUALIFY place <= 2;
