-- Rows with a NULL for a NOT NULL column are dropped on request.
SET 'table.exec.sink.not-null-enforcer' = 'DROP';

CREATE TABLE docks (
  dock INT,
  area STRING,
  slots INT
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/docks.jsonl', 'format' = 'json');

CREATE TABLE results (dock INT, area STRING NOT NULL)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'json'
);

INSERT INTO results
SELECT dock, area FROM docks;
