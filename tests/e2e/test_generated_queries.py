"""Seeded queries over seeded data leave the table that SQLite computes."""

import json
import random
import sqlite3
from collections import Counter

import pytest

from harness.queries import TABLES, QueryMaker, make_rows, open_sqlite
from tables import final_table

QUERIES_PER_JOB = 12
COLUMNS = ("a", "b", "s")

pytestmark = pytest.mark.skipif(
    sqlite3.sqlite_version_info < (3, 39), reason="FULL JOIN came with SQLite 3.39"
)


def table(name, path, format_name):
    return (
        f"CREATE TABLE {name} (a BIGINT, b BIGINT, s STRING) "
        f"WITH ('connector' = 'filesystem', 'path' = '{path}', 'format' = '{format_name}');\n"
    )


def as_object(row):
    return dict(zip(COLUMNS, row, strict=True))


def history(rng, rows):
    """Changes that end in `rows`: others come and go, or are updated into them."""
    events = []
    for row, other in zip(rows, make_rows(rng, len(rows)), strict=True):
        times = sorted(rng.random() for _ in range(3))
        row_, other_ = as_object(row), as_object(other)
        steps = [{"op": "c", "after": other_}]
        if rng.random() < 0.5:
            steps += [{"op": "u", "before": other_, "after": row_}]
        else:
            steps += [{"op": "c", "after": row_}, {"op": "d", "before": other_}]
        events += zip(times, steps, strict=False)
    return [step for _, step in sorted(events, key=lambda event: event[0])]


def check(weir, seed):
    rng = random.Random(seed)
    batch = seed % 4 == 3
    tables = {name: make_rows(rng, rng.randint(5, 30)) for name in TABLES}
    script = ""
    for name, rows in tables.items():
        changing = name == TABLES[-1] and not batch
        lines = history(rng, rows) if changing else map(as_object, rows)
        (weir.folder / name).write_text("".join(json.dumps(line) + "\n" for line in lines))
        script += table(name, weir.folder / name, "debezium-json" if changing else "json")
    queries = [QueryMaker(rng).query(rng.randint(1, 3)) for _ in range(QUERIES_PER_JOB)]
    for i in range(len(queries)):
        script += table(f"out{i}", weir.folder / f"out{i}", "debezium-json")
    inserts = "".join(f"INSERT INTO out{i} {query};\n" for i, query in enumerate(queries))
    weir.run(
        f"{script}EXECUTE STATEMENT SET BEGIN\n{inserts}END;",
        parallelism=1 + seed % 3,
        settings={"execution.runtime-mode": "BATCH" if batch else "STREAMING"},
    )
    database = open_sqlite(tables)
    for i, query in enumerate(queries):
        rows = final_table(weir.folder / f"out{i}", table("out", "${OUT}", "debezium-json"))
        got = Counter(tuple(json.loads(row)[c] for c in COLUMNS) for row in rows.elements())
        assert got == Counter(database.execute(query)), query


@pytest.mark.parametrize("seed", range(24))
def test_queries_agree_with_sqlite(weir, seed):
    check(weir, seed)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(24, 500))
def test_many_more_queries_agree_with_sqlite(weir, seed):
    check(weir, seed)
