-- A plain key is in every grouping set.
CREATE TABLE trips (
  trip INT,
  rider STRING,
  dock INT,
  fare INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/trips.jsonl', 'format' = 'json');

CREATE TABLE results (dear BOOLEAN, rider STRING, dock INT, total INT)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'debezium-json'
);

INSERT INTO results
SELECT fare > 5, rider, dock, SUM(fare) FROM trips
GROUP BY fare > 5, GROUPING SETS ((rider), (dock), ());
