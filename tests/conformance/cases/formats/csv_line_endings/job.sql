-- A byte-order mark, three kinds of line ending, a trailing delimiter and space around quotes.
CREATE TABLE parts (
  name STRING,
  note STRING,
  qty INT
) WITH (
  'connector' = 'filesystem',
  'path' = '${CASE}/parts.csv',
  'format' = 'csv'
);

CREATE TABLE results (
  name STRING,
  note STRING,
  qty INT
) WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'json'
);

INSERT INTO results
SELECT * FROM parts;
