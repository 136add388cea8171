-- A left join keeps a row whose array is empty or NULL.
CREATE TABLE bags (
  id INT,
  tags ARRAY<STRING>,
  counts MAP<STRING, INT>
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/bags.jsonl', 'format' = 'json');

CREATE TABLE results (id INT, tag STRING)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'json'
);

INSERT INTO results
SELECT id, tag FROM bags LEFT JOIN UNNEST(tags) AS t (tag) ON TRUE;
