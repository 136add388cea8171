"""Makes seeded tables and queries, in the SQL on which Weir and SQLite agree.

Every relation has the columns a and b, which are BIGINT, and s, a STRING, so any can feed any
other. Values are few, so that joins match, groups repeat and NULLs meet.
"""

import random
import sqlite3
from collections.abc import Callable, Sequence

Row = tuple[int | None, int | None, str | None]

TABLES = ("t1", "t2", "t3")
WORDS = ("", "a", "ab", "B", "ba", "é")


def make_rows(rng: random.Random, count: int) -> list[Row]:
    numbers = (None, -2, 0, 1, 1, 2, 3, 5)
    return [
        (rng.choice(numbers), rng.choice(numbers), rng.choice((None, *WORDS))) for _ in range(count)
    ]


def open_sqlite(tables: dict[str, list[Row]]) -> sqlite3.Connection:
    database = sqlite3.connect(":memory:")
    database.execute("PRAGMA case_sensitive_like = ON")
    database.create_function("CHAR_LENGTH", 1, lambda text: None if text is None else len(text))
    for name, rows in tables.items():
        database.execute(f"CREATE TABLE {name} (a INTEGER, b INTEGER, s TEXT)")
        database.executemany(f"INSERT INTO {name} VALUES (?, ?, ?)", rows)
    return database


class QueryMaker:
    """`scope` lists the aliases whose columns an expression may read."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.alias_count = 0

    def one_of(self, *words: str) -> str:
        return self.rng.choice(words)

    def fill(self, forms: Sequence[str], scope: Sequence[str], depth: int) -> str:
        """Picks a form, and makes a number for each #, a string for each $, a condition for ?."""
        makers = {"#": self.number, "$": self.string, "?": self.condition}
        return "".join(
            makers[c](scope, depth - 1) if c in makers else c for c in self.rng.choice(forms)
        )

    def number(self, scope: Sequence[str], depth: int) -> str:
        if depth <= 0 or self.rng.random() < 0.4:
            return f"{self.one_of(*scope)}.{self.one_of('a', 'b')}"
        forms = (
            *("(# + #)", "(# - 1)", "(# * # % 7)", "(# / NULLIF(#, 0))", "ABS(#)", "(- #)"),
            *("COALESCE(#, #, 0)", "NULLIF(#, #)", "CHAR_LENGTH($)"),
            *("CASE WHEN ? THEN # ELSE # END", "CASE # WHEN 1 THEN # WHEN 2 THEN 9 END"),
        )
        return self.fill(forms, scope, depth)

    def string(self, scope: Sequence[str], depth: int) -> str:
        if depth <= 0 or self.rng.random() < 0.5:
            return f"{self.one_of(*scope)}.s"
        forms = (
            *("($ || $)", "SUBSTR($, 2)", "REPLACE($, 'a', 'b')", "COALESCE($, 'none')"),
            *("NULLIF($, 'a')", "CASE WHEN ? THEN $ ELSE 'other' END"),
        )
        return self.fill(forms, scope, depth)

    def condition(self, scope: Sequence[str], depth: int) -> str:
        forms = [
            *("(# = #)", "(# <> 1)", "(# < #)", "(# >= 1)", "($ <= $)", "($ <> 'a')"),
            *("(# IS NULL)", "($ IS NOT NULL)", "(# IS DISTINCT FROM #)", "($ NOT LIKE '_a%')"),
            *("(# IN (1, 2, 5))", "(# NOT IN (0, #))", "(# BETWEEN 0 AND #)"),
        ]
        if depth > 0:
            forms += ["(? AND ?)", "(? OR ?)", "(? OR ?)", "(NOT ?)", "(? IS NOT TRUE)"]
        return self.fill(forms, scope, depth)

    def source(self, depth: int) -> tuple[str, str]:
        """Something to put in FROM, and its alias."""
        self.alias_count += 1
        alias = f"r{self.alias_count}"
        plain = depth <= 0 or self.rng.random() < 0.2
        return f"{self.one_of(*TABLES) if plain else f'({self.query(depth)})'} {alias}", alias

    def columns(self, *scope: str) -> str:
        return self.fill(["CAST(# AS BIGINT) AS a, CAST(# AS BIGINT) AS b, $ AS s"], scope, 2)

    def select(self, depth: int) -> str:
        source, r = self.source(depth)
        distinct = self.one_of("", "", "DISTINCT ")
        return f"SELECT {distinct}{self.columns(r)} FROM {source} WHERE {self.condition([r], 2)}"

    def aggregate(self, r: str) -> str:
        calls = ("COUNT(*)", "COUNT(#)", "SUM(#)", "MIN(#)", "MAX(#)")
        call = self.fill((*calls, "COUNT(DISTINCT $)", "SUM(DISTINCT #)"), [r], 2)
        return call + self.fill(("", "", " FILTER (WHERE ?)"), [r], 1)

    def group(self, depth: int) -> str:
        source, r = self.source(depth)
        keys = self.rng.sample(["a", "s"], self.rng.choice((0, 1, 1, 1, 2)))
        a = f"{r}.a" if "a" in keys else self.aggregate(r)
        s = f"{r}.s" if "s" in keys else f"{self.one_of('MIN', 'MAX')}({r}.s)"
        grouping = f" GROUP BY {', '.join(f'{r}.{key}' for key in keys)}" if keys else ""
        # Over no rows, a stream gives no aggregate at all.
        having = self.one_of("COUNT(*) > 0", "COUNT(*) > 0", "COUNT(*) > 1", f"SUM({r}.b) < 9")
        return (
            f"SELECT CAST({a} AS BIGINT) AS a, CAST({self.aggregate(r)} AS BIGINT) AS b, {s} AS s "
            f"FROM {source}{grouping} HAVING {having}"
        )

    def matching(self, left: str, right: str) -> str:
        equal = self.one_of("{0}.a = {1}.a", "{0}.a = {1}.b", "{0}.s = {1}.s AND {0}.b = {1}.b")
        return equal.format(left, right) + self.fill(("", " AND ?"), [left, right], 2)

    def join(self, depth: int) -> str:
        (first, left), (second, right) = self.source(depth), self.source(depth - 1)
        kind = self.one_of("INNER", "LEFT", "RIGHT", "FULL")
        return (
            f"SELECT {self.columns(left, right)} FROM {first} {kind} JOIN {second} "
            f"ON {self.matching(left, right)}{self.fill(('', ' WHERE ?'), [left, right], 1)}"
        )

    def subquery(self, depth: int) -> str:
        (outer, r), (inner, q) = self.source(depth), self.source(depth - 1)
        test = self.one_of(
            f"EXISTS (SELECT 1 FROM {inner} WHERE {self.matching(r, q)})",
            f"{r}.a IN (SELECT {q}.b FROM {inner} WHERE {self.condition([q], 1)})",
            f"{r}.b < (SELECT MAX({q}.a) FROM {inner})",
            f"{r}.b <= (SELECT COUNT(*) FROM {inner} WHERE {q}.a = {r}.a)",
        )
        return f"SELECT {self.columns(r)} FROM {outer} WHERE {self.one_of('', 'NOT ')}{test}"

    def set_operation(self, depth: int) -> str:
        operator = self.one_of("UNION ALL", "UNION", "INTERSECT", "EXCEPT")
        first, second = self.source(depth)[0], self.source(depth - 1)[0]
        return f"SELECT a, b, s FROM {first} {operator} SELECT a, b, s FROM {second}"

    def top(self, depth: int) -> str:
        """Orders by every column, so rows that tie cannot be told apart."""
        source, _ = self.source(depth)
        key, *rest = self.rng.sample(["a", "b", "s"], 3)
        order = ", ".join(column + self.one_of("", " DESC") for column in rest)
        return (
            f"SELECT a, {self.one_of('b', 'place')} AS b, s FROM (SELECT a, b, s, ROW_NUMBER() "
            f"OVER (PARTITION BY {key} ORDER BY {order}) AS place FROM {source}) ranked "
            f"WHERE place <= {self.rng.randint(1, 3)}"
        )

    def query(self, depth: int) -> str:
        makers: list[Callable[[int], str]] = [self.select, self.group, self.group, self.top]
        makers += [self.join, self.join, self.subquery, self.set_operation]
        return self.rng.choice(makers)(depth - 1)
