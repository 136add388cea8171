-- INSERT of VALUES, with NULLs and mixed types.
CREATE TABLE results (id BIGINT, name STRING, weight DOUBLE)
WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'json'
);

INSERT INTO results
VALUES (1, 'a', 1.5), (2, 'longer', 2), (3, CAST(NULL AS STRING), -1e2);
