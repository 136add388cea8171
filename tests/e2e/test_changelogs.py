"""Deletes reach their sinks, and a key's changes stay together."""

import json

import pytest

from harness import Record

BOUNDED = {"scan.bounded.mode": "latest-offset"}
UPSERTS = {
    "connector": "upsert-kafka",
    "scan.startup.mode": None,
    "format": None,
    "key.format": "json",
    "value.format": "json",
}
KEY = "PRIMARY KEY (id) NOT ENFORCED"


def upserts(kafka, *changes):
    """A topic with a record for each row, and a tombstone for each bare id."""
    topic = kafka.topic("upserts")
    kafka.produce(
        topic,
        [
            Record(None, {"id": c}) if isinstance(c, int) else Record(c, {"id": c["id"]})
            for c in changes
        ],
    )
    return topic


def table(kafka, topic):
    latest = {json.loads(record.key)["id"]: record.row for record in kafka.records(topic)}
    return {key: row["v"] for key, row in latest.items() if row}


def test_a_copy_deletes_by_key_alone(kafka, weir):
    def row(key, v):
        return {"id": key, "v": v, "ts": "2025-01-01 00:00:00"}

    source = upserts(kafka, row(1, "1"), row(2, "2"), row(3, "3"), 1, row(2, "-2"), 4)
    sink = upserts(kafka, {"id": 4, "v": 4}, {"id": 5, "v": 5})
    weir.run(f"""
        CREATE TABLE a (id INT, v STRING, ts TIMESTAMP(3), n AS CAST(COALESCE(v, 'none') AS INT),
          WATERMARK FOR ts AS ts, {KEY}) {kafka.table(source, UPSERTS | BOUNDED)};
        CREATE TABLE b (id INT, v INT NOT NULL, {KEY}) {kafka.table(sink, UPSERTS)};
        INSERT INTO b SELECT id, n FROM a WHERE n > 0;""")
    assert table(kafka, sink) == {3: 3, 5: 5}


@pytest.mark.parametrize(
    "query",
    [
        "SELECT a.id, other.v FROM a JOIN a AS other ON a.v = other.id",
        "SELECT v, CAST(COUNT(*) AS INT) FROM a GROUP BY v",
        """SELECT CAST(place AS INT), v FROM (
             SELECT v, ROW_NUMBER() OVER (ORDER BY v) AS place FROM a) WHERE place <= 2""",
    ],
    ids=["join", "group", "rank"],
)
def test_a_row_that_came_and_went_leaves_a_topic_that_an_earlier_job_filled(kafka, weir, query):
    source = upserts(kafka, {"id": 1, "v": 1}, {"id": 2, "v": 2}, 2)
    sink = upserts(kafka, {"id": 2, "v": 2})
    weir.run(
        f"""
        CREATE TABLE a (id INT, v INT, {KEY}) {kafka.table(source, UPSERTS | BOUNDED)};
        CREATE TABLE b (id INT, v INT, {KEY}) {kafka.table(sink, UPSERTS)};
        INSERT INTO b {query};""",
        parallelism=1,
    )
    assert table(kafka, sink) == {1: 1}


def test_a_delete_goes_around_steps_that_never_had_its_row(kafka, weir):
    source, sink = upserts(kafka, {"id": 1, "v": 1}, 2), upserts(kafka, {"id": 2, "v": 2})
    weir.run(f"""
        CREATE TABLE a (id INT, v INT, {KEY}) {kafka.table(source, UPSERTS | BOUNDED)};
        CREATE TABLE b (id INT, v INT, {KEY}) {kafka.table(sink, UPSERTS)};
        INSERT INTO b SELECT a.id, other.v FROM a JOIN a AS other ON a.v = other.id;""")
    assert table(kafka, sink) == {1: 1}


@pytest.mark.parametrize("key", [f", {KEY}", ""], ids=["keyed", "unkeyed"])
def test_the_changes_of_a_row_stay_in_one_partition(kafka, weir, key):
    source = upserts(kafka, *[{"id": n % 20, "v": n} for n in range(3000)])
    sink = kafka.topic("changes", 3)
    weir.run(
        f"""
        CREATE TABLE a (id INT, v INT, {KEY}) {kafka.table(source, UPSERTS | BOUNDED)};
        CREATE TABLE b (id INT, v INT{key}) {kafka.table(sink, {"format": "debezium-json"})};
        INSERT INTO b SELECT * FROM a;""",
        parallelism=2,
    )
    places = {((r.row["after"] or r.row["before"])["id"], r.partition) for r in kafka.records(sink)}
    assert len(places) == 20
    assert len({partition for _, partition in places}) == (3 if key else 1)


def test_a_version_that_fails_a_filter_ends_the_one_before_it(kafka, weir):
    def at(second, **row):
        return {"ts": f"2025-01-01 00:00:0{second}", **row}

    rates, orders, sink = kafka.topic("rates"), kafka.topic("orders"), kafka.topic("out")
    kafka.produce(rates, [at(1, k=1, v=5), at(3, k=1, v=0)])
    kafka.produce(orders, [at(2, id=1, k=1), at(4, id=2, k=1)])
    timed = "ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE"
    weir.run(f"""
        CREATE TABLE rates (k INT, v INT, {timed}) {kafka.table(rates, BOUNDED)};
        CREATE TABLE orders (id INT, k INT, {timed}) {kafka.table(orders, BOUNDED)};
        CREATE TABLE b (id INT, v INT) {kafka.table(sink)};
        CREATE VIEW valid AS SELECT k, v, ts FROM (
          SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS n FROM rates
        ) WHERE n = 1 AND v > 0;
        INSERT INTO b SELECT id, v FROM orders
        JOIN valid FOR SYSTEM_TIME AS OF orders.ts ON orders.k = valid.k;""")
    assert kafka.rows(sink) == [{"id": 1, "v": 5}]


def test_a_delete_does_not_count_in_a_later_window_of_processing_time(kafka, weir):
    source, sink = upserts(kafka, {"id": 1, "v": 1}), kafka.topic("sums")
    job = weir.start(f"""
        CREATE TABLE a (id INT, v INT, pt AS PROCTIME(), {KEY}) {kafka.table(source, UPSERTS)};
        CREATE TABLE b (total INT) {kafka.table(sink)};
        INSERT INTO b SELECT SUM(v) FROM a GROUP BY TUMBLE(pt, INTERVAL '0.2' SECOND);""")
    reader = kafka.reader(sink)
    reader.wait_for(1)
    kafka.produce(source, [Record({"id": 1, "v": 10}, {"id": 1})])
    reader.wait_for(2)
    job.terminate()
    assert reader.rows == [{"total": 1}, {"total": 10}]


def test_a_lookup_tests_the_right_columns_when_only_its_state_needs_the_key(kafka, weir):
    orders, limits = upserts(kafka, {"id": 9, "v": 1}), upserts(kafka, {"id": 1, "v": 5})
    sink = upserts(kafka)
    weir.run(f"""
        CREATE TABLE a (id INT, v INT, pt AS PROCTIME(), {KEY})
        {kafka.table(orders, UPSERTS | BOUNDED)};
        CREATE TABLE b (id INT, v INT, {KEY}) {kafka.table(limits, UPSERTS | BOUNDED)};
        CREATE TABLE c (id INT, v INT, {KEY}) {kafka.table(sink, UPSERTS)};
        INSERT INTO c SELECT a.v, b.v FROM a JOIN b FOR SYSTEM_TIME AS OF a.pt
        ON a.v = b.id AND b.v = 5;""")
    assert table(kafka, sink) == {1: 5}


@pytest.mark.parametrize("shared", ["latest", "positive"])
def test_a_version_that_fails_a_filter_ends_the_last_one_in_a_shared_view(weir, shared):
    def at(second, v):
        return {"id": 1, "v": v, "ts": f"2025-01-01 00:00:0{second}"}

    tables = {
        "rates": [at(1, 10), at(3, -1), at(5, 30)],
        "orders": [at(2, 2), at(4, 4), at(6, 6)],
        "priced.expected": [{"v": 2, "rate": 10}, {"v": 4, "rate": None}, {"v": 6, "rate": 30}],
        "totals.expected": [{"total": 30}],
    }
    (weir.folder / "job.tests").mkdir()
    for name, rows in tables.items():
        lines = "".join(f"{json.dumps(row)}\n" for row in rows)
        (weir.folder / "job.tests" / f"{name}.jsonl").write_text(lines)
    (weir.folder / "job.sql").write_text(f"""
        CREATE TABLE rates (id INT, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
        WITH ('connector' = 'datagen');
        CREATE TABLE orders LIKE rates;
        CREATE TABLE priced (v INT, rate INT) WITH ('connector' = 'blackhole');
        CREATE TABLE totals (total INT) WITH ('connector' = 'blackhole');
        CREATE VIEW latest AS SELECT id, v, ts FROM rates
        QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY ts DESC) = 1;
        CREATE VIEW positive AS SELECT * FROM latest WHERE v > 0;
        INSERT INTO priced SELECT o.v, p.v
        FROM orders o LEFT JOIN positive FOR SYSTEM_TIME AS OF o.ts p ON o.id = p.id;
        INSERT INTO totals SELECT SUM(v) FROM {shared};""")
    weir.spawn("test", "job.sql").wait(0)
