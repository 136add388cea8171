-- Inserts, snapshot reads, updates and deletes from Debezium, wrapped in their schema.
CREATE TABLE stock (
  sku STRING,
  qty INT
) WITH (
  'connector' = 'filesystem',
  'path' = '${CASE}/stock.jsonl',
  'format' = 'debezium-json',
  'debezium-json.schema-include' = 'true'
);

CREATE TABLE results (
  sku STRING,
  qty INT
) WITH (
  'connector' = 'filesystem',
  'path' = '${OUT}',
  'format' = 'debezium-json'
);

INSERT INTO results
SELECT sku, qty FROM stock WHERE qty > 0;
