"""Each step that waits for the watermark counts its late rows, and LATE_ROWS keeps them."""

import pytest

from harness.status import ask
from test_files import WATCHING, deliver, table

EVENTS = "id INT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts"
HINT = "/*+ LATE_ROWS(late) */"


def windows(name, kind="TUMBLE"):
    sizes = "INTERVAL '10' SECOND" + (", INTERVAL '2' MINUTE" if kind == "HOP" else "")
    return f"TABLE({kind}(TABLE {name}, DESCRIPTOR(ts), {sizes}))"


def first(rows, partition, order):
    place = f"ROW_NUMBER() OVER (PARTITION BY {partition} ORDER BY {order}) AS place"
    return f"id FROM (SELECT *, {place} FROM {rows}) WHERE place = 1"


BOUNDS = "window_start, window_end"
COUNTS = f"(SELECT id, COUNT(*) n, {BOUNDS} FROM {windows('a')} GROUP BY id, {BOUNDS})"
ONE_INPUT = {
    "some hopping windows": f"id FROM {windows('a', 'HOP')} GROUP BY id, {BOUNDS}",
    "grouping sets": f"id FROM {windows('a')} GROUP BY {BOUNDS}, ROLLUP (id)",
    "sessions": f"id FROM {windows('a', 'SESSION')}",
    "window top": first(windows("a"), BOUNDS, "id"),
    "top of an aggregate": first(COUNTS, BOUNDS, "n"),
    "over": "MAX(id) OVER (PARTITION BY id ORDER BY ts) FROM a",
    "first row": first("a", "id", "ts"),
    "sort": "CAST(ms AS INT) AS ms FROM a ORDER BY ts",
}
JOINS = {
    "interval": "a.id FROM a LEFT JOIN b ON a.id = b.id"
    " AND b.ts BETWEEN a.ts - INTERVAL '9' SECOND AND a.ts + INTERVAL '9' SECOND",
    "window": f"x.id FROM {windows('a')} x JOIN {windows('b')} y"
    " ON x.id = y.id AND x.window_start = y.window_start AND x.window_end = y.window_end",
    "temporal": "a.id FROM a JOIN versions FOR SYSTEM_TIME AS OF a.ts AS v ON a.id = v.id",
    "versioned view": "a.id FROM a JOIN latest FOR SYSTEM_TIME AS OF a.ts AS v ON a.id = v.id",
}


@pytest.mark.parametrize("step", ONE_INPUT | JOINS)
def test_a_late_row_is_counted_and_kept(weir, step):
    joins = step in JOINS
    source = weir.folder / "in"
    sql = (
        table("a", EVENTS, source, WATCHING)
        + table("b", EVENTS, source, WATCHING)
        + table("versions", f"{EVENTS}, PRIMARY KEY (id) NOT ENFORCED", source, WATCHING)
        + f"""CREATE VIEW latest AS SELECT ts, ms, {first("b", "id", "ts DESC")};
        CREATE TABLE late (ms BIGINT, `watermark` TIMESTAMP_LTZ(3) {", side STRING" * joins})
        WITH ('connector' = 'print', 'print-identifier' = 'late');
        CREATE TABLE results (id INT) WITH ('connector' = 'print');
        INSERT INTO results SELECT {HINT} {(ONE_INPUT | JOINS)[step]};"""
    )
    deliver(weir.folder, "1", [{"id": 1, "ms": ms} for ms in (1000, 5000, 60_000)])
    job = weir.start(sql, parallelism=1)
    job.wait_until(lambda: "+I[1" in job.stdout, "the first results")
    job.terminate()

    deliver(weir.folder, "2", [{"id": 1, "ms": 2000}])
    job = weir.start(sql, parallelism=2)
    job.wait_until(lambda: job.stdout.count("late") >= 1 + joins, "the late rows")
    job.terminate()
    late = sorted(line.split("+I")[1] for line in job.stdout.splitlines() if "late" in line)
    sides = [", left", ", right"] if joins else [""]
    assert late == [f"[2000, 1970-01-01T00:01:00Z{side}]" for side in sides]
    assert sum(op["rows_late"] for op in ask(weir)["operators"]) >= len(sides)


@pytest.mark.parametrize("parallelism", [1, 3])
def test_a_folder_that_is_ahead_makes_no_row_of_another_late(weir, parallelism):
    a, b = weir.folder / "a", weir.folder / "b"
    for folder in a, b:
        (folder / "in").mkdir(parents=True)
    sql = (
        table("a", EVENTS, a / "in", WATCHING)
        + table("b", EVENTS, b / "in", WATCHING)
        + f"""CREATE TABLE results (id INT) WITH ('connector' = 'print');
        CREATE TABLE seen (ms BIGINT) WITH ('connector' = 'print', 'print-identifier' = 'seen');
        INSERT INTO seen SELECT ms FROM b;
        INSERT INTO results SELECT {JOINS["window"]};"""
    )
    job = weir.start(sql, parallelism=parallelism)
    deliver(b, "all", [{"id": n, "ms": n * 10_000} for n in range(1, 9)])
    job.wait_until(lambda: "80000" in job.stdout, "the rows that are ahead")
    for n in range(1, 6):
        if n == 4:  # How far the other folder has come is in the checkpoint.
            job.terminate()
            job = weir.start(sql, parallelism=2)
        deliver(a, str(n), [{"id": n, "ms": n * 10_000}, {"id": 0, "ms": (n + 1) * 10_000}])
        job.wait_until(lambda n=n, job=job: f"+I[{n}]" in job.stdout, f"window {n}")


def test_a_view_that_is_read_twice_still_gives_its_older_versions(weir):
    a, b = weir.folder / "a", weir.folder / "b"
    for folder, times in (a, [15]), (b, [0, 30, 10]):
        folder.mkdir()
        deliver(folder, "rows", [{"id": 1, "ms": ms} for ms in times])
    job = weir.run(
        table("a", EVENTS, a / "in")
        + table("b", EVENTS, b / "in")
        + f"""CREATE VIEW latest AS SELECT ts, ms, {first("b", "id", "ts DESC")};
        CREATE TABLE results (ms BIGINT) WITH ('connector' = 'print');
        INSERT INTO results SELECT -v.ms FROM a JOIN latest FOR SYSTEM_TIME AS OF a.ts AS v
        ON a.id = v.id UNION ALL SELECT ms FROM latest;""",
        parallelism=1,
    )
    lines = job.stdout.splitlines()
    assert [line for line in lines if "[-" in line] == ["+I[-10]"]
    assert [line for line in lines if "[-" not in line][-1] == "+U[30]"
