-- The raw format makes a row of each line, blank ones too, without its line ending.
CREATE TABLE notes (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = '${CASE}/notes.csv',
  'format' = 'raw'
);

CREATE TABLE results (
  line STRING
) WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'json'
);

INSERT INTO results
SELECT * FROM notes;
