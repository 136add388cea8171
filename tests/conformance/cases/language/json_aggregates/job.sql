-- JSON_OBJECTAGG over one row of each group.
CREATE TABLE docks (
  dock INT,
  area STRING,
  slots INT
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/docks.jsonl', 'format' = 'json');

CREATE TABLE results (dock INT, body STRING)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'debezium-json'
);

INSERT INTO results
SELECT dock, JSON_OBJECTAGG(KEY 'area' VALUE area) FROM docks GROUP BY dock;
