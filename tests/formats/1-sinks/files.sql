CREATE TABLE numbers (id INT) WITH (
  'connector' = 'datagen', 'rows-per-second' = '${RATE}',
  'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '59');

CREATE TABLE copies (id INT, p INT) PARTITIONED BY (p) WITH (
  'connector' = 'filesystem', 'path' = '/tmp/weir-format-1-sinks/out', 'format' = 'json',
  'sink.rolling-policy.file-size' = '30 b',
  'sink.partition-commit.policy.kind' = 'success-file', 'sink.partition-commit.delay' = '1 h');

INSERT INTO copies SELECT id, id / 5 FROM numbers;
