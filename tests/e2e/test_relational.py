"""Upsert topics as results and as lookup tables, and state that expires."""

import json
import re

import pytest

from harness import Record, assert_same_rows

UPSERTS = {
    "connector": "upsert-kafka",
    "format": None,
    "scan.startup.mode": None,
    "key.format": "json",
    "value.format": "json",
}


def changes(reader):
    return [(json.loads(record.key), record.row) for record in reader.records]


def test_a_sum_that_comes_and_goes_writes_a_value_and_a_tombstone(kafka, weir):
    amounts, sums = kafka.topic("amounts"), kafka.topic("sums")
    job = weir.start(f"""
        CREATE TABLE amounts (k STRING, amount INT) {kafka.table(amounts)};
        CREATE TABLE sums (k STRING, total INT, PRIMARY KEY (k) NOT ENFORCED)
            {kafka.table(sums, UPSERTS)};
        INSERT INTO sums SELECT k, SUM(amount) FROM amounts GROUP BY k HAVING SUM(amount) > 0;
    """)
    reader = kafka.reader(sums)
    for count, step in enumerate([[-5, 6], [3], [-5, -1]], start=1):
        kafka.produce(amounts, [{"k": "a", "amount": amount} for amount in step])
        reader.wait_for(count)
    job.terminate()
    reader.catch_up()
    values = [{"k": "a", "total": 1}, {"k": "a", "total": 4}, None]
    assert changes(reader) == [({"k": "a"}, value) for value in values]


def test_a_sink_with_another_key_and_a_random_column_ends_as_the_batch_answer(kafka, weir):
    owners, cars = kafka.topic("owners", 3), kafka.topic("cars", 3)
    moves = [{"owner": i % 20, "car": i * 7 % 31 + 100 * (i // 280)} for i in range(300)]
    for partition in range(3):
        rows = [move for move in moves if move["owner"] % 3 == partition]
        kafka.produce(owners, rows, partition=partition)
    bounded = kafka.table(owners, {"scan.bounded.mode": "latest-offset"})
    sql = f"""
        CREATE TABLE owners (owner INT, car INT) {bounded};
        CREATE TABLE cars (car INT, owner INT, token STRING, PRIMARY KEY (car) NOT ENFORCED)
            {kafka.table(cars, UPSERTS)};
        INSERT INTO cars SELECT car, owner, UUID()
        FROM (SELECT owner, LAST_VALUE(car) AS car FROM owners GROUP BY owner);
    """
    weir.run(sql, parallelism=3)
    reader = kafka.reader(cars)
    reader.catch_up()
    compacted = {key["car"]: row for key, row in changes(reader)}
    assert {car: row["owner"] for car, row in compacted.items() if row} == {
        move["car"]: move["owner"] for move in moves[-20:]
    }


CUSTOMERS = 30_000

LOOKUP = """
CREATE TABLE orders (id BIGINT, customer BIGINT, seen AS PROCTIME()) {orders};
CREATE TABLE customers (id BIGINT, tier INT, PRIMARY KEY (id) NOT ENFORCED) {customers};
CREATE TABLE enriched (id BIGINT, tier INT) {enriched};

INSERT INTO enriched
SELECT o.id, c.tier
FROM orders o LEFT JOIN customers FOR SYSTEM_TIME AS OF o.seen c ON o.customer = c.id;
"""


def customer(id, tier):
    return Record({"id": id, "tier": tier}, key=json.dumps({"id": id}))


def test_orders_wait_for_the_whole_table(kafka, weir):
    orders, customers, enriched = (kafka.topic(stem, 2) for stem in ("orders", "customers", "out"))
    kafka.produce(customers, [customer(id, 1) for id in range(CUSTOMERS)])
    kafka.produce(orders, [{"id": id, "customer": CUSTOMERS - id} for id in range(100)])
    sql = LOOKUP.format(
        orders=kafka.table(orders),
        customers=kafka.table(customers, UPSERTS),
        enriched=kafka.table(enriched),
    )
    reader = kafka.reader(enriched)
    job = weir.start(sql, parallelism=3)
    reader.wait_for(100, timeout_s=20)
    job.terminate()

    kafka.produce(customers, [customer(id, 2) for id in range(CUSTOMERS)])
    kafka.produce(orders, [{"id": 100, "customer": CUSTOMERS - 1}])
    job = weir.start(sql, parallelism=2)
    reader.wait_for(101, timeout_s=20)
    job.terminate()
    tiers = [None] + [1] * 99 + [2]
    assert_same_rows(reader.rows, [{"id": id, "tier": tier} for id, tier in enumerate(tiers)])


NEVER_REPEATING = """
SET 'table.exec.state.ttl' = '{ttl_s} s';
CREATE TABLE a (id BIGINT, note STRING) WITH (
  'connector' = 'datagen', 'rows-per-second' = '{rows_per_s}', 'fields.note.length' = '200'
);
CREATE TABLE b LIKE a;
CREATE TABLE pairs (x STRING, y STRING) WITH ('connector' = 'blackhole');
INSERT INTO pairs SELECT a.note, b.note FROM a JOIN b ON a.id = b.id;
"""


@pytest.mark.parametrize(
    ("ttl_s", "rows_per_s", "checkpoint_count"),
    [(1, 2000, 70), pytest.param(10, 20_000, 2000, marks=pytest.mark.soak)],
)
def test_state_with_a_ttl_levels_off(weir, ttl_s, rows_per_s, checkpoint_count):
    sql = NEVER_REPEATING.format(ttl_s=ttl_s, rows_per_s=rows_per_s)
    job = weir.start(sql, "--verbose", "--memory", "128MiB", parallelism=2)
    job.wait_for_log(f"checkpoint {checkpoint_count} took", timeout_s=checkpoint_count * 2)
    job.terminate()
    sizes = [int(size) for size in re.findall(r"holds (\d+) bytes", job.log)]
    alive_bytes = 2 * ttl_s * rows_per_s * 250
    assert alive_bytes / 4 < max(sizes) < 6 * alive_bytes
