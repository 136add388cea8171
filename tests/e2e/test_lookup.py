"""A lookup's table is loaded before its stream is read, and follows its topic afterwards."""

import json

import pytest

from harness import Record, assert_same_rows

CUSTOMERS = 30_000

JOB = """
CREATE TABLE orders (id BIGINT, customer BIGINT, seen AS PROCTIME()) {orders};
CREATE TABLE customers (id BIGINT, tier INT, PRIMARY KEY (id) NOT ENFORCED) {customers};
CREATE TABLE enriched (id BIGINT, tier INT) {enriched};

INSERT INTO enriched
SELECT o.id, c.tier
FROM orders o LEFT JOIN customers FOR SYSTEM_TIME AS OF o.seen c ON o.customer = c.id;
"""

UPSERTS = {
    "connector": "upsert-kafka",
    "format": None,
    "scan.startup.mode": None,
    "key.format": "json",
    "value.format": "json",
}


def customer(id, tier):
    return Record({"id": id, "tier": tier}, key=json.dumps({"id": id}))


@pytest.mark.parametrize("parallelism", [1, 3])
def test_orders_wait_for_the_whole_table(kafka, weir, parallelism):
    orders, customers, enriched = (kafka.topic(stem, 2) for stem in ("orders", "customers", "out"))
    kafka.produce(customers, [customer(id, 1) for id in range(CUSTOMERS)])
    kafka.produce(orders, [{"id": id, "customer": CUSTOMERS - id} for id in range(100)])
    sql = JOB.format(
        orders=kafka.table(orders),
        customers=kafka.table(customers, UPSERTS),
        enriched=kafka.table(enriched),
    )
    reader = kafka.reader(enriched)
    job = weir.start(sql, parallelism=parallelism)
    reader.wait_for(100, timeout_s=20)
    job.terminate()

    kafka.produce(customers, [customer(id, 2) for id in range(CUSTOMERS)])
    kafka.produce(orders, [{"id": 100, "customer": CUSTOMERS - 1}])
    job = weir.start(sql, parallelism=2)
    reader.wait_for(101, timeout_s=20)
    job.terminate()
    tiers = [None] + [1] * 99 + [2]
    assert_same_rows(reader.rows, [{"id": id, "tier": tier} for id, tier in enumerate(tiers)])
