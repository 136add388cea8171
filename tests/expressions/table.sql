CREATE TABLE x (
  t TINYINT, sm SMALLINT, i INT, z INT, ni INT, l BIGINT, f FLOAT, d DOUBLE,
  m DECIMAL(10, 2), w DECIMAL(38, 18), b BOOLEAN,
  s STRING, v VARCHAR(5), c CHAR(3), e STRING, ns STRING, j STRING, y BYTES,
  dt DATE, tm TIME, ts TIMESTAMP(3), t0 TIMESTAMP(0), t9 TIMESTAMP(9), lz TIMESTAMP_LTZ(3),
  a ARRAY<INT>, na ARRAY<INT>, sa ARRAY<STRING>, mp MAP<STRING, INT>, r ROW<p INT, q STRING>
) WITH ('connector' = 'filesystem', 'path' = '${HERE}/row.jsonl', 'format' = 'json')
