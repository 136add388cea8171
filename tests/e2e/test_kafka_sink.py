"""What a Kafka sink writes, where it puts it, and what it refuses."""

import json

import pytest

from harness import Record, assert_same_rows

BOUNDED = {"scan.bounded.mode": "latest-offset"}
KEYED = {"key.format": "raw", "key.fields": "k"}
UPSERT = {
    "connector": "upsert-kafka",
    "scan.startup.mode": None,
    "format": None,
    "key.format": "json",
    "value.format": "json",
}


def script(kafka, rows, sink, options=None, *, columns="", select="k, v", partitions=1):
    """Copies rows of k and v into a table with those columns and any more."""
    source = kafka.topic("in", partitions)
    kafka.produce(source, rows)
    return f"""
    CREATE TABLE a (k STRING, v STRING) {kafka.table(source, BOUNDED)};
    CREATE TABLE b (k STRING, v STRING{columns}) {kafka.table(sink, options)};
    INSERT INTO b SELECT {select} FROM a;"""


def rows_of(count, size=1):
    return [{"k": f"order-{n}", "v": "x" * size} for n in range(count)]


def test_keys_go_where_a_java_producer_puts_them(kafka, weir):
    sink, reference = kafka.topic("out", 12), kafka.topic("reference", 12)
    rows = [*rows_of(200), {"k": "", "v": "an empty key is a key"}]
    weir.run(script(kafka, rows, sink, KEYED))
    kafka.produce(reference, [Record("", key=row["k"]) for row in rows])
    assert {r.key: r.partition for r in kafka.records(sink)} == {
        r.key: r.partition for r in kafka.records(reference)
    }


def test_records_without_keys_reach_every_partition(kafka, weir):
    sink = kafka.topic("out", 3)
    weir.run(script(kafka, rows_of(6000, 100), sink))
    assert {record.partition for record in kafka.records(sink)} == {0, 1, 2}


def test_the_fixed_partitioner_gives_each_subtask_one_partition(kafka, weir):
    sink = kafka.topic("out", 5)
    rows = [Record(row, partition=n % 2) for n, row in enumerate(rows_of(200))]
    sql = script(kafka, rows, sink, {**KEYED, "sink.partitioner": "fixed"}, partitions=2)
    weir.run(sql, parallelism=2)
    assert {record.partition for record in kafka.records(sink)} == {0, 1}


def test_topic_timestamp_and_headers_come_from_metadata_columns(kafka, weir):
    first, second = kafka.topic("first", config={"retention.ms": "3600000"}), kafka.topic("second")
    columns = """, topic STRING METADATA, t TIMESTAMP_LTZ(3) METADATA FROM 'timestamp',
        headers MAP<STRING, BYTES> METADATA"""
    select = "k, v, k, TO_TIMESTAMP_LTZ(86400123, 3), MAP['from', CAST(v AS BYTES)]"
    rows = [{"k": first, "v": "a"}, {"k": second, "v": None}, {"k": "elsewhere", "v": "c"}]
    sql = script(kafka, rows, f"{first};{second}", columns=columns, select=select)

    assert '"elsewhere" is not a topic of table "b"' in weir.run(sql, expect=1).log
    process = weir.run(sql, settings={"weir.bad-records": "skip"})
    assert "older than its topic's retention" in process.log
    written = kafka.records(first) + kafka.records(second)
    assert [(r.row, r.timestamp_ms, r.headers) for r in written] == [
        (rows[0], 86400123, [("from", b"a")]),
        (rows[1], 86400123, [("from", None)]),
    ]


def test_a_record_over_the_limit_stops_the_job_until_the_limit_is_raised(kafka, weir):
    sink = kafka.topic("out", config={"max.message.bytes": "4000000"})
    rows = rows_of(100)
    rows[50]["v"] = "x" * 2_000_000
    source = kafka.topic("in", config={"max.message.bytes": "4000000"})
    kafka.produce(source, rows)

    def sql(options=None):
        return f"""
        CREATE TABLE a (k STRING, v STRING) {kafka.table(source, BOUNDED)};
        CREATE TABLE b (k STRING, v STRING) {kafka.table(sink, options)};
        INSERT INTO b SELECT * FROM a;"""

    process = weir.run(sql(), expect=1)
    process.wait_for_log(r"record of 2000023 bytes .* limit is 1048576")
    assert "offset 50" in process.log
    assert len(kafka.rows(sink)) <= 50
    weir.run(sql({"properties.max.request.size": 4000000}))
    assert kafka.rows(sink) == rows


def test_batches_fit_a_topic_with_a_small_limit(kafka, weir):
    sink = kafka.topic("out", config={"max.message.bytes": "5000"})
    rows = rows_of(3000, 100)
    weir.run(script(kafka, rows, sink))
    assert kafka.rows(sink) == rows


def test_a_record_that_the_broker_refuses_is_not_tried_for_ever(kafka, weir):
    sink = kafka.topic("out", config={"cleanup.policy": "compact"})
    process = weir.run(script(kafka, rows_of(10), sink), expect=1)
    assert "takes only records with keys" in process.log
    assert kafka.rows(sink) == []


@pytest.mark.parametrize("guarantee", ["at-least-once", "none"])
def test_weaker_guarantees_write_at_once_and_without_transactions(kafka, weir, guarantee):
    sink = kafka.topic("out")
    sql = script(kafka, rows_of(50), sink, {"sink.delivery-guarantee": guarantee})
    sql = sql.replace("'latest-offset'", "'unbounded'")
    process = weir.start(sql, settings={"execution.checkpointing.interval": "1 h"})
    process.wait_until(lambda: kafka.end_offsets(sink)[0] == 50, "the rows")
    process.terminate()
    assert kafka.end_offsets(sink)[0] == 50  # A transaction would have left a marker.
    assert kafka.rows(sink) == rows_of(50)


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"properties.acks": "1"}, 2, "'properties.acks' rules out exactly-once"),
        ({"sink.transactional-id-prefix": ""}, 2, "is empty"),
        ({"topic": "a;b"}, 2, "more than one topic"),
        ({"properties.transaction.timeout.ms": 3600000}, None, "Lower or remove"),
    ],
)
def test_options_that_cannot_work_are_refused(kafka, weir, options, code, words):
    process = weir.run(script(kafka, [], kafka.topic("out"), options), expect=code)
    assert process.exit_code != 0
    assert words in process.log


def test_an_upsert_sink_writes_each_keys_last_change_in_a_commit(kafka, weir):
    source, sink = kafka.topic("in"), kafka.topic("out")
    sql = f"""
    CREATE TABLE a (k STRING, n INT) {kafka.table(source, BOUNDED)};
    CREATE TABLE b (k STRING, total INT, PRIMARY KEY (k) NOT ENFORCED) {kafka.table(sink, UPSERT)};
    INSERT INTO b SELECT k, SUM(n) FROM a GROUP BY k HAVING SUM(n) > 0;"""
    kafka.produce(source, [{"k": "gone", "n": n} for n in (-5, 6, -2, -1)])
    kafka.produce(source, [{"k": str(n % 1000), "n": 1} for n in range(20_000)])
    weir.run(sql, settings={"execution.checkpointing.interval": "1 h"})
    assert_same_rows(
        [[json.loads(record.key), record.row] for record in kafka.records(sink)],
        [[{"k": str(n)}, {"k": str(n), "total": 20}] for n in range(1000)],
    )


def test_an_upsert_sink_deletes_a_key_that_it_has_written(kafka, weir):
    source, sink = kafka.topic("in"), kafka.topic("out")
    process = weir.start(f"""
    CREATE TABLE a (k STRING, n INT) {kafka.table(source, {"format": "debezium-json"})};
    CREATE TABLE b (k STRING, n INT, PRIMARY KEY (k) NOT ENFORCED) {kafka.table(sink, UPSERT)};
    INSERT INTO b SELECT * FROM a;""")
    row = {"k": "a", "n": 1}
    reader = kafka.reader(sink)
    kafka.produce(source, [{"op": "c", "before": None, "after": row}])
    reader.wait_for(1)
    kafka.produce(source, [{"op": "d", "before": row, "after": None}])
    reader.wait_for(2)
    process.terminate()
    assert [record.row for record in reader.catch_up()] == [row, None]
