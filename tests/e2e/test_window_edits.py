"""An edit of steps that act on event time reads only the recent part of a topic again."""

import random
import re

from harness.status import await_status
from harness.topics import Record, assert_same_rows
from test_edits import check

SECONDS = 400  # A row for each, with that number as its `v`.
EDIT_AT = 300
DELAY = 5
IDLE = {"table.exec.source.idle-timeout": "300 ms"}

WINDOWS = """SELECT CAST(UNIX_TIMESTAMP(CAST(window_end AS STRING)) AS INT), SUM({factor} * v)
  FROM TABLE({}) GROUP BY window_start, window_end"""
TEN, THIRTY = "INTERVAL '10' SECOND", "INTERVAL '30' SECOND"


def windows(call, start_of):
    """A query, and its rows as a key and a total."""
    ends = range(10, SECONDS + 1, 10)
    return WINDOWS.replace("{}", call), {e: sum(range(max(start_of(e), 0), e)) for e in ends}


QUERIES = {
    "tumble": windows(f"TUMBLE(TABLE t, DESCRIPTOR(ts), {TEN})", lambda end: end - 10),
    "hop": windows(f"HOP(TABLE t, DESCRIPTOR(ts), {TEN}, {THIRTY})", lambda end: end - 30),
    "cumulate": windows(
        f"CUMULATE(TABLE t, DESCRIPTOR(ts), {TEN}, {THIRTY})", lambda end: (end - 1) // 30 * 30
    ),
    "interval join": (
        f"""SELECT b.v, a.w FROM (SELECT v, {{factor}} * v AS w, ts FROM t) a
        JOIN t b ON a.v + 10 = b.v AND b.ts BETWEEN a.ts AND a.ts + {TEN}""",
        {v: v - 10 for v in range(10, SECONDS)},
    ),
    "over": (
        f"SELECT v, SUM({{factor}} * v) OVER (ORDER BY ts RANGE {TEN} PRECEDING) FROM t",
        {v: sum(range(max(v - 10, 0), v + 1)) for v in range(SECONDS)},
    ),
}


def script(kafka, source, sink, query, time="TO_TIMESTAMP_LTZ(v, 0)", options=None):
    return f"""
    SET 'table.local-time-zone' = 'UTC';
    CREATE TABLE t (
      v INT, ts AS {time}, WATERMARK FOR ts AS ts - INTERVAL '{DELAY}' SECOND
    ) {kafka.table(source, options)};
    CREATE TABLE o (id INT, total INT) {kafka.table(sink)};
    INSERT INTO o {query};"""


def disordered(values):
    """By less than the watermark allows."""
    draw = random.Random(len(values))
    return sorted(values, key=lambda v: v + draw.uniform(0, DELAY - 1))


def run_until(weir, kafka, sql, sink, id, *flags, parallelism=1):
    process = weir.start(sql, *flags, parallelism=parallelism, settings=IDLE)
    output = kafka.reader(sink)

    def has_row():
        output.poll()
        return any(row["id"] >= id for row in output.rows)

    process.wait_until(has_row, f"row {id}")
    await_status(weir, process, lambda status: (status["watermark_ms"] or 0) >= id * 1000)
    process.terminate()


def records_to_read(weir, sql):
    return int(re.search(r'read again source "t": (\d+) records', check(weir, sql))[1])


def test_open_state_is_rebuilt_though_older_input_has_been_deleted(weir, kafka):
    # Partition 2 falls silent early, and 3 stays empty.
    source, sink = kafka.topic("in", 4), kafka.topic("out")

    def send(values):
        records = [Record({"v": v}, partition=2 if v < 9 else v % 2) for v in disordered(values)]
        kafka.produce(source, records)

    def all_queries(factor):
        parts = (f"SELECT *, '{name}' FROM ({query})" for name, (query, _) in QUERIES.items())
        sql = script(kafka, source, sink, " UNION ALL ".join(parts).format(factor=factor))
        return sql.replace("total INT", "total INT, name STRING")

    send(range(EDIT_AT))
    run_until(weir, kafka, all_queries(1), sink, EDIT_AT - 10)
    done = {(row["name"], row["id"]) for row in kafka.rows(sink)}
    for partition, offset in enumerate([70, 70, 9]):
        kafka.delete_records(source, partition, offset)

    assert 0 < records_to_read(weir, all_queries(2)) <= 100
    send(range(EDIT_AT, SECONDS + 2 * DELAY))
    run_until(weir, kafka, all_queries(2), sink, SECONDS, parallelism=2)
    expected = [
        {"id": id, "total": n if (name, id) in done else 2 * n, "name": name}
        for name, (_, answer) in QUERIES.items()
        for id, n in answer.items()
    ]
    rows = [row for row in kafka.rows(sink) if row["id"] <= max(QUERIES[row["name"]][1])]
    assert_same_rows(rows, expected)


def test_the_open_window_needs_none_of_the_one_before(weir, kafka):
    source, sink = kafka.topic("in"), kafka.topic("out")
    query = WINDOWS.replace("{}", "TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR)")
    kafka.produce(source, [{"v": v} for v in [*range(1000, 1050), *range(3600, 3650)]])
    run_until(weir, kafka, script(kafka, source, sink, query.format(factor=1)), sink, 3600)
    kafka.delete_records(source, 0, 50)
    edited = script(kafka, source, sink, query.format(factor=2))
    assert records_to_read(weir, edited) == 50

    # The index says nothing of another time.
    other_time = script(kafka, source, sink, query.format(factor=2), "TO_TIMESTAMP_LTZ(v + 1, 0)")
    assert "offsets 0 to 49" in weir.run(other_time, expect=1).log

    kafka.produce(source, [{"v": v} for v in range(7200, 7210)])
    run_until(weir, kafka, edited, sink, 7200)
    assert [row["total"] for row in kafka.rows(sink)] == [
        sum(range(1000, 1050)),
        2 * sum(range(3600, 3650)),
    ]


def test_a_deleted_row_of_an_open_window_is_missed(weir, kafka):
    source, sink = kafka.topic("in"), kafka.topic("out")
    query = QUERIES["tumble"][0]
    # The second row is ahead of its neighbours, and the third has no time.
    kafka.produce(source, [{"v": v} for v in [0, 200, None, *range(1, 100)]])
    skipping = {"json.ignore-parse-errors": "true"}
    sql = "SET 'weir.bad-records' = 'skip';" + script(kafka, source, sink, query, options=skipping)
    run_until(weir, kafka, sql.format(factor=1), sink, 10)
    kafka.delete_records(source, 0, 10)
    assert "the input is gone" in weir.run(sql.format(factor=2), expect=1).log
