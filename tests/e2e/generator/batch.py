"""The batch answer: what SQLite gives for the rows that exist in the end."""

import math
import sqlite3
import statistics
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from generator.inputs import Table
from generator.scripts import Statement
from generator.tree import Node

Rows = Counter[tuple[Any, ...]]  # The values of a, b, c and s.

# Each is exact but for one rounding, and has the fewest values that it needs.
STATISTICS: dict[str, tuple[Callable[[list[float]], float], int]] = {
    "SUM": (math.fsum, 1),
    "AVG": (statistics.mean, 1),
    "VAR_POP": (statistics.pvariance, 1),
    "VAR_SAMP": (statistics.variance, 2),
    "STDDEV_POP": (statistics.pstdev, 1),
    "STDDEV_SAMP": (statistics.stdev, 2),
}


def statistic(name: str, listed: str | None) -> float | None:
    """SQLite has no NaN, so infinity stands for it. The queries turn both into NULL."""
    compute, count_min = STATISTICS[name]
    values = [float(value) for value in (listed or "NULL").split(",") if value != "NULL"]
    return None if len(values) < count_min or math.inf in values else compute(values)


def open_sqlite(tables: Sequence[Table], views: Mapping[str, Node]) -> sqlite3.Connection:
    database = sqlite3.connect(":memory:")
    database.execute("PRAGMA case_sensitive_like = ON")
    database.create_function("CHAR_LENGTH", 1, lambda text: None if text is None else len(text))
    database.create_function("FLOOR", 1, lambda x: None if x is None else math.floor(x))
    database.create_function("STATISTIC", 2, statistic)
    for table in tables:
        database.execute(f"CREATE TABLE {table.name} (a, b, c, s, v, id)")
        rows = [[row.get(column) for column in (*"abcsv", "id")] for row in table.rows]
        database.executemany(f"INSERT INTO {table.name} VALUES (?, ?, ?, ?, ?, ?)", rows)
    for name, query in views.items():
        database.execute(f"CREATE VIEW {name} AS {query.text('sqlite', {})}")
    return database


def answer(database: sqlite3.Connection, statement: Statement) -> Rows:
    return Counter(row[1:5] for row in database.execute(statement.select("sqlite", {})))
