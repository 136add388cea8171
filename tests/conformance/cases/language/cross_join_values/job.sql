-- A cross join with VALUES, whose columns get common types.
CREATE TABLE docks (
  dock INT,
  area STRING,
  slots INT
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/docks.jsonl', 'format' = 'json');

CREATE TABLE results (dock INT, label STRING, scaled DECIMAL(14, 1))
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'debezium-json'
);

INSERT INTO results
SELECT dock, label, slots * factor
FROM docks CROSS JOIN (VALUES ('one', 1), ('a half', 0.5)) AS f (label, factor);
