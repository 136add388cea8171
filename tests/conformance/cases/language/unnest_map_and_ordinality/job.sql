-- UNNEST of a map, and WITH ORDINALITY.
CREATE TABLE bags (
  id INT,
  tags ARRAY<STRING>,
  counts MAP<STRING, INT>
) WITH ('connector' = 'filesystem', 'path' = '${CASE}/bags.jsonl', 'format' = 'json');

CREATE TABLE results (id INT, name STRING, n INT)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'json'
);

INSERT INTO results
SELECT id, k, v FROM bags CROSS JOIN UNNEST(counts) AS c (k, v)
UNION ALL
SELECT id, tag, pos FROM bags CROSS JOIN UNNEST(tags) WITH ORDINALITY AS t (tag, pos);
