"""One policy takes a bad record wherever it is found, and dead letters are exactly once."""

import json
import random
import time

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType

from harness import Record
from weirdev import ROOT

BOUNDED = {"scan.bounded.mode": "latest-offset"}


def policy(topic):
    return {"weir.bad-records": "dead-letter", "weir.dead-letter.topic": topic}


def headers_of(record):
    return {key: value and value.decode() for key, value in record.headers}


def test_every_stage_sends_the_original_record_with_its_reason(kafka, weir):
    source, letters = kafka.topic("in"), kafka.topic("dead", config={"max.message.bytes": "9000"})
    sink = kafka.topic("out", config={"max.message.bytes": "5000"})
    good = {"n": "1", "note": "", "t": "2026-01-01 00:00:00"}
    bad = {
        "decoding": b"\xff{",
        "time": {**good, "t": None},
        "cast": {**good, "n": "one"},
        "constraint": {**good, "note": None},
        "size": {**good, "note": "x" * 6000},
        "huge": {**good, "note": "x" * 20_000},
    }
    records = [Record(value, key, headers=[("trace", b"7")]) for key, value in bad.items()]
    kafka.produce(source, [item for record in records for item in (good, record)])
    sql = f"""
    CREATE TABLE a (n STRING, note STRING, t TIMESTAMP(3), WATERMARK FOR t AS t)
      {kafka.table(source, BOUNDED)};
    CREATE TABLE b (n INT, note STRING NOT NULL) {kafka.table(sink)};
    INSERT INTO b SELECT CAST(n AS INT), note FROM a;"""

    assert "offset 1" in weir.run(sql, expect=1).log
    assert "6 bad records" in weir.run(sql, settings=policy(letters)).log
    assert kafka.rows(sink) == [{"n": 1, "note": ""}] * 6
    originals = {record.key: record for record in kafka.records(source)}
    written = kafka.records(letters)
    assert sorted(letter.key.decode() for letter in written) == sorted(bad)
    for letter in written:
        headers, original = headers_of(letter), originals[letter.key]
        assert headers["trace"] == "7"
        assert headers["weir.content"] == "record"
        assert headers["weir.origin"] == f'topic "{source}" partition 0 offset {original.offset}'
        assert int(headers["weir.timestamp"]) == original.timestamp_ms
        assert headers["weir.reason"]
        if letter.key == b"huge":
            assert int(headers["weir.shortened-from"]) > 20_000
            assert len(letter.value) > 8000
            assert original.value.startswith(letter.value)
        else:
            assert letter.value == original.value


def test_a_sum_that_does_not_fit_is_a_letter_and_no_row(kafka, weir):
    source, sink, letters = kafka.topic("in"), kafka.topic("out"), kafka.topic("dead")
    kafka.produce(source, [{"k": k, "n": 2_000_000_000} for k in "aab"])
    sql = f"""
    CREATE TABLE a (k STRING, n INT) {kafka.table(source, BOUNDED)};
    CREATE TABLE b (k STRING, total INT) {kafka.table(sink, {"format": "debezium-json"})};
    INSERT INTO b SELECT k, SUM(n) AS total FROM a GROUP BY k;"""

    assert "SUM(CAST(x AS BIGINT))" in weir.run(sql, expect=1).log
    weir.run(sql, settings=policy(letters))
    table = {(row["after"] or row["before"])["k"]: row["after"] for row in kafka.rows(sink)}
    assert [row for row in table.values() if row] == [{"k": "b", "total": 2_000_000_000}]
    (letter,) = kafka.records(letters)
    assert json.loads(letter.value) == {"k": "a", "SUM(n)": None}
    assert headers_of(letter)["weir.reason"] == "SUM(n) does not fit in INT"


def test_rows_that_a_topic_would_refuse_are_bad_rows(kafka, weir):
    source = kafka.topic("in")
    limits = {"cleanup.policy": "compact", "message.timestamp.after.max.ms": "3600000"}
    sink = kafka.topic("out", config=limits)
    now_ms = int(time.time() * 1000)
    rows = [{"k": "a", "ms": now_ms}, {"k": None, "ms": now_ms}, {"k": "b", "ms": now_ms * 2}]
    kafka.produce(source, rows)
    sql = f"""
    CREATE TABLE a (k STRING, ms BIGINT) {kafka.table(source, BOUNDED)};
    CREATE TABLE b (k STRING, t TIMESTAMP_LTZ(3) METADATA FROM 'timestamp')
      {kafka.table(sink, {"key.format": "raw", "key.fields": "k"})};
    INSERT INTO b SELECT k, TO_TIMESTAMP_LTZ(ms, 3) FROM a;"""
    log = weir.run(sql, settings={"weir.bad-records": "skip"}).log
    assert "2 bad records were skipped" in log
    assert '2 of them by sink "b"' in log
    assert kafka.rows(sink) == [{"k": "a"}]


def test_after_a_stateful_operator_the_letter_is_the_row(kafka, weir):
    source, sink, letters = kafka.topic("in"), kafka.topic("out"), kafka.topic("dead")
    kafka.produce(source, [{"k": k, "t": "2026-01-01 00:00:00"} for k in ("1", "x", "x")])
    sql = f"""
    CREATE TABLE a (k STRING, t TIMESTAMP(3), WATERMARK FOR t AS t - INTERVAL '1' SECOND)
      {kafka.table(source, BOUNDED)};
    CREATE TABLE b (n BIGINT) {kafka.table(sink)};
    INSERT INTO b SELECT CAST(k AS INT) + COUNT(*)
    FROM TABLE(TUMBLE(TABLE a, DESCRIPTOR(t), INTERVAL '1' HOUR))
    GROUP BY window_start, window_end, k;"""
    weir.run(sql, settings=policy(letters), parallelism=3)
    assert kafka.rows(sink) == [{"n": 2}]
    [letter] = kafka.records(letters)
    assert headers_of(letter)["weir.content"] == "row"
    assert letter.row["k"] == "x"
    assert 2 in letter.row.values()


def test_through_kills_each_record_is_once_in_the_output_or_the_letters(kafka, weir):
    source, sink, letters = kafka.topic("in", 3), kafka.topic("out", 2), kafka.topic("dead", 2)
    sql = f"""
    CREATE TABLE a (id INT) {kafka.table(source)};
    CREATE TABLE b (id INT) {kafka.table(sink)};
    INSERT INTO b SELECT id FROM a;"""
    chance, count = random.Random(1), 0
    output, dead = kafka.reader(sink), kafka.reader(letters)

    def send():
        nonlocal count
        ids = range(count, count := count + 2000)
        kafka.produce(source, [{"id": id} if id % 50 else f"[{id}" for id in ids])

    for parallelism in (1, 3, 2):
        process = weir.start(sql, settings=policy(letters), parallelism=parallelism)
        send()
        dead.wait_for(count // 50)
        send()
        time.sleep(chance.uniform(0, 0.15))
        process.kill()
    process = weir.start(sql, settings=policy(letters))
    dead.wait_for(count // 50)
    output.wait_for(count - count // 50)
    process.terminate()
    ids = [record.row["id"] for record in output.catch_up()]
    ids += [json.loads(record.value[1:]) for record in dead.catch_up()]
    assert sorted(ids) == list(range(count))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"weir.dead-letter.topic": None}, "need the name of a topic"),
        ({"weir.dead-letter.topic": "in"}, "go round for ever"),
        ({"weir.dead-letter.cluster-of": "c"}, "uses none named c"),
    ],
)
def test_a_policy_that_cannot_work_is_refused(kafka, weir, settings, words):
    sql = f"CREATE TABLE a (id INT) {kafka.table('in')}; SELECT id FROM a;"
    assert words in weir.run(sql, settings={**policy("dead"), **settings}, expect=2).log


def test_the_documented_script_replays_whole_records(kafka, weir):
    source, sink, letters = kafka.topic("in"), kafka.topic("out"), kafka.topic("dead")
    kafka.produce(source, [Record({"n": "one"}, key="k")])
    sql = f"""
    CREATE TABLE a (n STRING) {kafka.table(source, BOUNDED)};
    CREATE TABLE b (n INT) {kafka.table(sink)};
    INSERT INTO b SELECT CAST(n AS INT) FROM a;"""
    weir.run(sql, settings=policy(letters))
    replay = (ROOT / "docs/bad-records.md").read_text().split("```sql")[-1].split("```")[0]
    for old, new in ("orders-dead", letters), ("orders", source), ("localhost:9092", kafka.address):
        replay = replay.replace(f"'{old}'", f"'{new}'")
    weir.run(replay, settings={"execution.checkpointing.dir": weir.folder / "replay"})
    assert [(r.key, r.row) for r in kafka.records(source)] == [(b"k", {"n": "one"})] * 2


def refusing_job(kafka, rows, sink):
    """With compression, nothing but the broker can tell that a record is too large."""
    source = kafka.topic("in")
    kafka.produce(source, rows)
    return f"""
    CREATE TABLE a (n INT, v STRING) {kafka.table(source, BOUNDED)};
    CREATE TABLE b (n INT, v STRING) {kafka.table(sink, {"properties.compression.type": "lz4"})};
    INSERT INTO b SELECT * FROM a;"""


@pytest.mark.parametrize("bad_records", ["skip", "dead-letter"])
def test_a_record_that_only_the_broker_refuses_follows_the_policy(kafka, weir, bad_records):
    sink = kafka.topic("out", config={"max.message.bytes": "20000"})
    letters = kafka.topic("dead", config={"max.message.bytes": "50000"})
    noise = random.Random(1)
    sizes = {0: 15_000, 700: 40_000, 1999: 15_000}
    rows = [{"n": n, "v": noise.randbytes(sizes.get(n, 1)).hex()} for n in range(2000)]
    sql = refusing_job(kafka, rows, sink)

    assert "too large" in weir.run(sql, expect=1).log
    settings = policy(letters) if bad_records == "dead-letter" else {"weir.bad-records": "skip"}
    weir.run(sql, settings=settings)
    assert kafka.rows(sink) == [row for row in rows if row["n"] not in sizes]
    if bad_records == "skip":
        return
    first, shortened, last = kafka.records(letters)
    assert [first.row, last.row] == [rows[0], rows[1999]]
    assert headers_of(first)["weir.content"] == "output"
    assert "too large" in headers_of(first)["weir.reason"]
    assert shortened.value.startswith(b'{"n":700,')
    assert int(headers_of(shortened)["weir.shortened-from"]) > 80_000


def test_a_limit_that_is_lowered_under_a_running_job_makes_no_record_bad(kafka, weir):
    source, sink = kafka.topic("in"), kafka.topic("out")
    rows = [{"n": n, "v": "x" * 200} for n in range(3000)]
    job = weir.start(f"""
    CREATE TABLE a (n INT, v STRING) {kafka.table(source)};
    CREATE TABLE b (n INT, v STRING) {kafka.table(sink)};
    INSERT INTO b SELECT * FROM a;""")
    reader = kafka.reader(sink)
    kafka.produce(source, rows[:1])
    reader.wait_for(1)
    limit = ConfigEntry("max.message.bytes", "5000", incremental_operation=AlterConfigOpType.SET)
    topic = ConfigResource(ResourceType.TOPIC, sink, incremental_configs=[limit])
    kafka.admin.incremental_alter_configs([topic])[topic].result()
    kafka.produce(source, rows[1:])
    reader.wait_for(len(rows))
    job.terminate()
    assert kafka.rows(sink) == rows
