-- The precedence of signs, ||, NOT, IS and BETWEEN.
CREATE TABLE docks (
  dock INT,
  area STRING,
  slots INT
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/docks.jsonl', 'format' = 'json');

CREATE TABLE results (dock INT, a INT, b BOOLEAN, c BOOLEAN, d BOOLEAN)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'json'
);

INSERT INTO results
SELECT dock, -slots * 2 + 10 % 4 - 1, area || 's' = 'ports', NOT slots > 4 IS NULL,
  slots BETWEEN 2 AND 7 AND NOT area LIKE 'p%t'
FROM docks;
