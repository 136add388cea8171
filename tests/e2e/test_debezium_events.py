"""Debezium's events add up to the table that they were taken from."""

import base64
import json

import pytest

from harness import Record, assert_same_rows

DEBEZIUM = {"format": "debezium-json", "scan.bounded.mode": "latest-offset"}
KEY = "PRIMARY KEY (id) NOT ENFORCED"
PLACEHOLDER = "__debezium_unavailable_value"


def event(op, before=None, after=None, **source):
    return {"op": op, "before": before, "after": after, "source": source}


def in_files(tmp_path, *files):
    (tmp_path / "in").mkdir()
    for number, events in enumerate(files):
        (tmp_path / "in" / f"{number}.json").write_text(
            "".join(f"{json.dumps(e)}\n" for e in events)
        )
    return (
        f"WITH ('connector' = 'filesystem', 'path' = '{tmp_path}/in', 'format' = 'debezium-json')"
    )


def script(tmp_path, source, columns, query="SELECT * FROM a"):
    return f"""
        CREATE TABLE a ({columns}) {source};
        CREATE TABLE b WITH ('connector' = 'filesystem', 'path' = '{tmp_path}/out',
          'format' = 'debezium-json') AS {query};"""


def written(tmp_path):
    lines = [line for f in (tmp_path / "out").glob("part-*") for line in f.read_text().splitlines()]
    changes = [json.loads(line) for line in lines]
    rows = [change["after"] for change in changes if change["after"]]
    for change in changes:
        if change["before"]:
            rows.remove(change["before"])
    return rows


def test_a_primary_key_makes_partial_and_repeated_events_whole(weir, tmp_path):
    snapshot = [event("r", after={"id": n, "v": n}) for n in (1, 2, 3, 4)]
    changes = [
        event("d", {"id": 1, "v": None}),
        event("u", None, {"id": 2, "v": 20}),
        event("u", {"id": 3}, {"id": 30, "v": 3}),
        event("d", {"id": 9, "v": 9}),
    ]
    source = in_files(tmp_path, snapshot, snapshot, changes)
    columns = f"id INT, v INT NOT NULL, {KEY}"
    query = "SELECT COUNT(*) AS n, SUM(id) AS ids, SUM(v) AS total FROM a"
    weir.run(script(tmp_path, source, columns, query), parallelism=3)
    assert written(tmp_path) == [{"n": 3, "ids": 36, "total": 27}]


def test_placeholders_keep_the_old_values(weir, tmp_path):
    old = {"s": "text", "b": "AQI=", "words": ["x"], "numbers": [7], "tags": {"k": "v"}}
    unchanged = {
        "s": PLACEHOLDER,
        "b": base64.b64encode(PLACEHOLDER.encode()).decode(),
        "words": [PLACEHOLDER],
        "numbers": list(PLACEHOLDER.encode()),
        "tags": {PLACEHOLDER: PLACEHOLDER},
    }
    events = [
        event("c", after={"id": 1, "n": 1, **old}),
        event("u", None, {"id": 1, "n": 2, **unchanged}),
        event("u", {"id": 1, "s": ""}, {"id": 1, "n": 3, **unchanged}),
    ]
    columns = f"""id INT, n INT, s STRING, b BYTES, words ARRAY<STRING>, numbers ARRAY<INT>,
        tags MAP<STRING, STRING>, size AS CHAR_LENGTH(s), {KEY}"""
    weir.run(script(tmp_path, in_files(tmp_path, events), columns))
    assert written(tmp_path) == [{"id": 1, "n": 3, "size": 4, **old}]


def test_a_placeholder_keeps_its_value_under_a_new_key(weir, tmp_path):
    ids = range(1500)
    rows = [event("c", after={"id": n, "s": f"text {n}"}) for n in (-1, *ids)]
    moves = [event("u", {"id": n}, {"id": n + 5000, "s": PLACEHOLDER}) for n in ids]
    source = in_files(tmp_path, rows + moves + [event("d", {"id": -1})])
    weir.run(script(tmp_path, source, f"id INT, s STRING, {KEY}"), parallelism=1)
    assert_same_rows(written(tmp_path), [{"id": n + 5000, "s": f"text {n}"} for n in ids])


def test_a_truncate_covers_the_files_before_it(weir, tmp_path):
    first, last = ([event("c", after={"id": n}) for n in ids] for ids in (range(3000), (5, 6)))
    source = in_files(tmp_path, first, [event("t")], last)
    weir.run(script(tmp_path, source, f"id INT, {KEY}"), parallelism=2)
    assert_same_rows(written(tmp_path), [{"id": 5}, {"id": 6}])


@pytest.mark.parametrize("parallelism", [1, 3])
def test_a_truncate_covers_what_came_before_it_in_any_partition(kafka, weir, tmp_path, parallelism):
    def insert(key, lsn, table="t"):
        change = event("c", after={"id": key}, table=table, ts_ms=1000, lsn=lsn)
        return Record(change, {"id": key}, partition=key % 3)

    topic = kafka.topic("changes", 3)
    truncate = Record(event("t", table="t", ts_ms=1000, lsn=5000), partition=0)
    before = [insert(key, key) for key in range(1, 3000)] + [insert(4000, 4000, "other")]
    kafka.produce(topic, [*before, truncate, *[insert(key, 5000 + key) for key in (1, 2, 3)]])
    keyed = {"key.format": "json", "key.fields": "id"}
    source = kafka.table(topic, DEBEZIUM | keyed)
    weir.run(script(tmp_path, source, f"id INT, {KEY}"), parallelism=parallelism)
    assert_same_rows(written(tmp_path), [{"id": key} for key in (1, 2, 3, 4000)])


@pytest.mark.parametrize("aligned_for", ["0", "1 min"])
def test_a_truncate_survives_crashes_and_rescales(kafka, weir, tmp_path, aligned_for):
    def inserts(keys, lsn):
        changes = [event("c", after={"id": key}, table="t", lsn=lsn) for key in keys]
        return [Record(change, partition=change["after"]["id"] % 3) for change in changes]

    def counting(options):
        return script(tmp_path, kafka.table(topic, options), f"id INT, {KEY}", query) + (
            """CREATE TABLE seen (id INT) WITH ('connector' = 'print');
            INSERT INTO seen SELECT id FROM a;"""
        )

    topic = kafka.topic("changes", 3)
    query = "SELECT COUNT(*) AS n, SUM(id) AS total FROM a"
    settings = {
        "execution.checkpointing.interval": "10 ms",
        "execution.checkpointing.aligned-checkpoint-timeout": aligned_for,
    }
    following = counting({"format": "debezium-json"})
    kafka.produce(topic, inserts(range(30_000), 1))
    job = weir.start(following, parallelism=2, settings=settings)
    job.wait_until(lambda: job.stdout.count("+I") == 30_000, "the table")
    kafka.produce(topic, [Record(event("t", table="t", lsn=2), partition=0), *inserts((1, 2), 3)])
    job.wait_until(lambda: "-D" in job.stdout, "the first deletes")
    job.kill()
    kafka.produce(topic, inserts((40_000,), 1) + inserts((40_001,), 4))
    weir.run(counting(DEBEZIUM), parallelism=3, settings=settings)
    assert written(tmp_path) == [{"n": 3, "total": 40_004}]


@pytest.mark.parametrize(
    ("key", "change", "advice"),
    [
        ("", event("t"), "Declare the table's PRIMARY KEY"),
        ("", event("u", None, {"id": 1}), "Declare the table's PRIMARY KEY"),
        ("", event("u", {"id": 1}, {"id": 1, "s": PLACEHOLDER}), "Declare the table's PRIMARY KEY"),
        (f", {KEY}", event("u", None, {"id": 1, "s": PLACEHOLDER}), "no earlier change of its key"),
        (f", {KEY}", event("d", {"s": "x"}), "a delete has no primary key"),
    ],
)
def test_an_event_that_cannot_give_the_right_table_is_a_bad_record(
    weir, tmp_path, key, change, advice
):
    sql = script(tmp_path, in_files(tmp_path, [change]), f"id INT, s STRING{key}")
    assert advice in weir.run(sql, expect=1).log
