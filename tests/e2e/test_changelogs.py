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
        """SELECT CAST(place AS INT), v FROM (
             SELECT v, ROW_NUMBER() OVER (ORDER BY v) AS place FROM a) WHERE place <= 2""",
    ],
    ids=["join", "rank"],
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
