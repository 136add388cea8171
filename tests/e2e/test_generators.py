"""The connectors that need nothing outside the job: datagen, print, blackhole, a bare SELECT."""

import json
import random
import time

import pytest


def datagen(columns, options):
    listed = "".join(f", '{key}' = '{value}'" for key, value in options.items())
    return f"CREATE TABLE g ({columns}) WITH ('connector' = 'datagen'{listed});\n"


def sequence(name, start, end):
    return {
        f"fields.{name}.kind": "sequence",
        f"fields.{name}.start": start,
        f"fields.{name}.end": end,
    }


def to_files(weir, columns):
    return f"""
        CREATE TABLE o ({columns}) WITH ('connector' = 'filesystem', 'format' = 'json',
            'path' = '{weir.folder}/out', 'sink.rolling-policy.file-size' = '2 kb');
        INSERT INTO o SELECT * FROM g;"""


def files(weir):
    return list((weir.folder / "out").glob("part-*"))


def output(weir):
    return [json.loads(line) for path in files(weir) for line in path.read_text().splitlines()]


def test_a_sequence_is_exact_across_kills_and_rescales(weir):
    chance = random.Random(1)

    def job(rate):
        options = {"rows-per-second": rate, **sequence("id", -5, 60_000)}
        return datagen("id BIGINT", options) + to_files(weir, "id BIGINT")

    for _ in range(6):
        process = weir.start(
            job(5000),
            parallelism=chance.randint(1, 5),
            settings={"execution.checkpointing.interval": "10 ms"},
        )
        before = len(files(weir))
        process.wait_until(lambda n=before: len(files(weir)) > n + 5, "more files")
        process.kill()
    weir.run(job(10**9), parallelism=3)
    assert sorted(row["id"] for row in output(weir)) == list(range(-5, 60_001))


def test_the_rate_is_that_of_all_subtasks_together(weir):
    started = time.monotonic()
    weir.run(
        datagen("i INT", {"rows-per-second": 200, "number-of-rows": 101})
        + "CREATE TABLE o (i INT) WITH ('connector' = 'blackhole'); INSERT INTO o SELECT * FROM g;",
        parallelism=4,
    )
    assert time.monotonic() - started >= 0.49


def test_random_values_keep_to_their_options(weir):
    columns = """i TINYINT, d DECIMAL(5, 2), f DOUBLE, s STRING, c CHAR(3), n INT, t TIMESTAMP(3),
                 a ARRAY<BOOLEAN>, m MAP<STRING, INT>, r ROW<x INT>"""
    options = {
        "number-of-rows": 2000,
        "fields.d.min": "-1.50",
        "fields.d.max": "-1.49",
        "fields.f.max": 1,
        "fields.s.length": 4,
        "fields.s.var-len": "true",
        "fields.n.null-rate": 0.5,
        "fields.t.max-past": "1 h",
        "fields.a.length": 2,
        "fields.m.key.length": 1,
        **sequence("r.x", 1, 5000),
    }
    weir.run(datagen(columns, options) + to_files(weir, columns))
    rows = output(weir)
    assert sorted(row["r"]["x"] for row in rows) == list(range(1, 2001))
    assert {row["i"] // 64 for row in rows} == {-2, -1, 0, 1}
    assert {row["d"] for row in rows} == {-1.5, -1.49}
    assert all(0 <= row["f"] <= 1 for row in rows)
    assert {len(row["s"]) for row in rows} == {1, 2, 3, 4}
    assert {(len(row["c"]), len(row["a"])) for row in rows} == {(3, 2)}
    assert 800 < sum(row["n"] is None for row in rows) < 1200
    assert len({row["t"] for row in rows}) > 1000
    assert {len(row["m"]) for row in rows} >= {2, 3}


@pytest.mark.parametrize(
    ("options", "key"),
    [
        ({"fields.i.min": 5, "fields.i.max": 4}, "fields.i.min"),
        ({"fields.i.max": 300}, "fields.i.max"),
        ({"fields.i.kind": "sequence", "fields.i.start": 1}, "fields.i.end"),
        (sequence("i", 1, 128), "fields.i.end"),
        ({"fields.i.length": 1}, "fields.i.length"),
        ({"fields.j.min": 1}, "fields.j.min"),
    ],
)
def test_a_wrong_generator_option_is_named(weir, options, key):
    log = weir.run(datagen("i TINYINT", options) + "SELECT * FROM g;", expect=2).log
    assert f"'{key}'" in log.splitlines()[0]


def test_print_spells_rows_as_flink_does(weir):
    process = weir.run(
        datagen("i INT", sequence("i", 1, 2))
        + """CREATE TABLE o (i INT, t TIMESTAMP(3), d DECIMAL(4, 2), s STRING)
             WITH ('connector' = 'print', 'print-identifier' = 'x');
             INSERT INTO o
             SELECT i, TIMESTAMP '2025-01-01 10:00:00', 1.5, CAST(NULL AS STRING) FROM g;""",
        parallelism=1,
    )
    assert process.stdout.splitlines() == [
        "x> +I[1, 2025-01-01T10:00, 1.50, null]",
        "x> +I[2, 2025-01-01T10:00, 1.50, null]",
    ]


def test_a_bare_select_prints_a_table(weir):
    sql = datagen("i INT", sequence("i", 9, 9)) + "SELECT i, 'é\x1b[2J' AS words FROM g;"
    assert weir.run(sql).stdout.splitlines() == [
        "+------------+------------+",
        "|          i | words      |",
        "+------------+------------+",
        "|          9 | é\\x1b[2J   |",
        "+------------+------------+",
        "1 row",
    ]
