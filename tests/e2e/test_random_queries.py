"""Seeded random queries must leave the tables that SQLite gives for them.

Every relation has three integer columns a, b and c, so any step can follow any other. Set
WEIR_QUERY_SEEDS for a longer run.
"""

import json
import os
import random
import re
import sqlite3
from collections import Counter

import pytest

SEEDS = int(os.environ.get("WEIR_QUERY_SEEDS", "24"))
QUERIES_PER_JOB = 8


def either(weir, sqlite):
    """Text for where the two dialects differ."""
    return f"«{weir}¦{sqlite}»"


def in_dialect(sql, which):
    return re.sub("«(.*?)¦(.*?)»", rf"\{which}", sql)


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.aliases = 0

    def pick(self, *choices):
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def column(self, *tables):
        return f"{self.pick(*tables)}.{self.pick(*'abc')}"

    def value(self, *tables):
        x, y = self.column(*tables), self.column(*tables)
        computed = [f"({x} + {y}) % 5", f"COALESCE({x}, 1)", f"NULLIF({x}, 2)", f"{x} - {y}"]
        return self.pick(x, x, x, x, *computed, f"CASE WHEN {x} < {y} THEN {y} ELSE 0 END")

    def condition(self, *tables):
        x, y = self.value(*tables), self.value(*tables)
        return self.pick(
            f"{x} {self.pick('<', '<=', '<>', '>=')} {self.pick(y, 2)}",
            f"{x} IS {self.pick('', 'NOT ', 'NOT ')}NULL",
            f"{x} {self.pick('', 'NOT ')}IN (0, 2, 3)",
            lambda: f"({self.condition(*tables)} OR {self.condition(*tables)})",
        )

    def source(self, depth):
        """An item of FROM, and its name."""
        self.aliases += 1
        alias = f"r{self.aliases}"
        if depth == 0:
            return f"{self.pick('t', 'u', 'changing', 'shared')} {alias}", alias
        return f"({self.query(self.random.randrange(depth))}) {alias}", alias

    def select(self, values, rest):
        named = ", ".join(f"{value} AS {name}" for value, name in zip(values, "abc", strict=True))
        return f"SELECT {named} FROM {rest}"

    def values(self, *tables):
        return [self.value(*tables) for _ in range(3)]

    def aggregate(self, table):
        x = self.value(table)
        calls = ["COUNT(*)", f"COUNT({x})", f"COUNT(DISTINCT {x})", f"SUM(DISTINCT {x})"]
        call = self.pick(*calls, f"SUM({x})", f"MIN({x})", f"MAX({x})")
        return call + self.pick("", "", f" FILTER (WHERE {self.condition(table)})")

    def projection(self, depth):
        source, t = self.source(depth)
        sql = self.select(self.values(t), f"{source} WHERE {self.condition(t)}")
        return sql.replace("SELECT", self.pick("SELECT", "SELECT DISTINCT"), 1)

    def grouping(self, depth):
        source, t = self.source(depth)
        keys = [self.value(t) for _ in range(self.pick(1, 2))]
        calls = [self.aggregate(t) for _ in range(3 - len(keys))]
        having = self.pick("", f" HAVING {self.aggregate(t)} < 4")
        return self.select(keys + calls, f"{source} GROUP BY {', '.join(keys)}{having}")

    def window(self, _depth):
        size, key = self.pick(2, 5), self.value("w")
        table = f"TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '{size}' SECOND)"
        start = either("SECOND(window_start)", f"s / {size} * {size}")
        keys = either("window_start, window_end", f"s / {size}")
        rest = f"{either(table, 't')} w WHERE {self.condition('w')} GROUP BY {keys}, {key}"
        return self.select([key, start, self.aggregate("w")], rest)

    def join(self, depth):
        (left, x), (right, y) = self.source(depth), self.source(depth)
        on = f"{self.value(x)} {self.pick('=', '=', 'IS NOT DISTINCT FROM')} {self.value(y)}"
        on += self.pick("", f" AND {self.condition(*self.pick([x], [y], [x, y]))}")
        where = self.pick("1 = 1", self.condition(*self.pick([x], [y], [x, y])))
        kind = self.pick("", "INNER", "LEFT", "RIGHT", "FULL")
        joined = f"{kind} JOIN {right} ON {on} WHERE" if kind else f", {right} WHERE {on} AND"
        return self.select(self.values(x, y), f"{left} {joined} {where}")

    def subquery(self, depth):
        (outer, x), (inner, y) = self.source(depth), self.source(depth)
        tie = f"{self.column(y)} = {self.value(x)}"
        rows = f"FROM {inner} WHERE {self.pick(tie, self.condition(y))}"
        negated = self.pick("", "NOT ")
        test = self.pick(
            f"{negated}EXISTS (SELECT 1 {rows})",
            f"{self.value(x)} {negated}IN (SELECT {self.value(y)} {rows})",
            f"{self.value(x)} < (SELECT {self.aggregate(y)} FROM {inner} WHERE {tie})",
            f"{self.value(x)} >= (SELECT {y}.a {rows} ORDER BY {self.order(y)} LIMIT 1)",
        )
        test += self.pick("", "", f" OR {self.condition(x)}", f" AND {self.condition(x)}")
        return self.select(self.values(x), f"{outer} WHERE {test}")

    def set_operation(self, depth):
        operation = self.pick("UNION", "UNION ALL", "INTERSECT", "EXCEPT")
        return f"{self.projection(depth)} {operation} {self.projection(depth)}"

    def order(self, table):
        """By every column, so that rows that tie cannot be told apart."""
        ways = ["", " DESC", " NULLS LAST", " DESC NULLS FIRST"]
        return ", ".join(f"{table}.{c}{self.pick(*ways)}" for c in self.random.sample("abc", 3))

    def top_n(self, depth):
        source, t = self.source(depth)
        window = f"PARTITION BY {self.column(t)} ORDER BY {self.order(t)}"
        numbered = f"SELECT a, b, c, ROW_NUMBER() OVER ({window}) AS n FROM {source}"
        bound = self.pick("n = 1", "n <= 2", "3 > n AND a > 0", "n BETWEEN 2 AND 3")
        return self.select(["a", "b", self.pick("c", "n")], f"({numbered}) x WHERE {bound}")

    def limit(self, depth):
        source, t = self.source(depth)
        ordered = f"{source} ORDER BY {self.order(t)} LIMIT 4 OFFSET {self.pick(0, 2)}"
        return f"SELECT * FROM (SELECT a, b, c FROM {ordered}) x"

    def over(self, depth):
        source, t = self.source(depth)
        ends = ["1 PRECEDING AND 1 FOLLOWING", "2 PRECEDING AND 1 PRECEDING"]
        ends += ["CURRENT ROW AND UNBOUNDED FOLLOWING", "UNBOUNDED PRECEDING AND CURRENT ROW"]
        frame = self.pick(
            f"{self.order(t)} ROWS BETWEEN {self.pick(*ends)}",
            f"{self.column(t)}{self.pick('', ' DESC')} RANGE BETWEEN {self.pick(*ends)}",
        )
        call = self.pick(f"SUM({t}.c)", f"MAX({t}.b)", "COUNT(*)", "RANK()", "DENSE_RANK()")
        window = f"PARTITION BY {self.column(t)} ORDER BY {frame}"
        return self.select(["a", "b", f"{call} OVER ({window})"], source)

    def query(self, depth):
        steps = [self.projection, self.grouping, self.window, self.join, self.join, self.subquery]
        steps += [self.subquery, self.set_operation, self.top_n, self.limit, self.over]
        return self.random.choice(steps)(depth)

    def row(self):
        return {name: self.pick(None, 0, 1, 1, 2, 3, 4) for name in "abc"}


def make_tables(generator, folder, database):
    """Writes the inputs for both engines, and returns Weir's statements for them."""
    t = [{**generator.row(), "s": second} for second in range(14)]
    u = [generator.row() for _ in range(9)]
    changing, changes = [], []
    for _ in range(24):
        operation = generator.pick("c", "c", "u", "d") if changing else "c"
        before = (
            None if operation == "c" else changing.pop(generator.random.randrange(len(changing)))
        )
        after = None if operation == "d" else generator.row()
        changing += [after] if after else []
        changes.append({"op": operation, "before": before, "after": after})

    statements = []
    time = ", s INT, ts AS TO_TIMESTAMP_LTZ(s, 0), WATERMARK FOR ts AS ts"
    for name, rows, lines in (("t", t, t), ("u", u, u), ("changing", changing, changes)):
        database.execute(f"CREATE TABLE {name} (a, b, c, s)")
        database.executemany(
            f"INSERT INTO {name} VALUES (:a, :b, :c, :s)", [{"s": 0, **row} for row in rows]
        )
        (folder / name).write_text("".join(json.dumps(line) + "\n" for line in lines))
        statements.append(
            f"CREATE TABLE {name} (a INT, b INT, c INT{time if name == 't' else ''})"
            + file_options(folder / name, "json" if lines is rows else "debezium-json")
        )
    view = "CREATE VIEW shared AS SELECT a, COUNT(*) AS b, MAX(c) AS c FROM changing GROUP BY a"
    database.execute(view)
    return [*statements, view]


def file_options(path, file_format):
    return f" WITH ('connector' = 'filesystem', 'path' = '{path}', 'format' = '{file_format}')"


def final_table(folder):
    table = Counter()
    for path in folder.glob("[!._]*"):
        for event in map(json.loads, path.read_text().splitlines()):
            for side, sign in (("before", -1), ("after", 1)):
                if event.get(side):
                    table[tuple(event[side][name] for name in "abc")] += sign
    return {row: count for row, count in table.items() if count}


@pytest.mark.skipif(sqlite3.sqlite_version_info < (3, 39), reason="needs SQLite's FULL JOIN")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_queries_agree_with_sqlite(weir, tmp_path, seed):
    generator = Generator(seed)
    database = sqlite3.connect(":memory:")
    statements = make_tables(generator, tmp_path, database)
    queries = [generator.query(i % 4) for i in range(QUERIES_PER_JOB)]
    for i, query in enumerate(queries):
        options = file_options(tmp_path / f"out{i}", "debezium-json")
        statements.append(f"CREATE TABLE out{i} (a BIGINT, b BIGINT, c BIGINT){options}")
        statements.append(f"INSERT INTO out{i} {in_dialect(query, 1)}")
    mode = "batch" if seed % 4 == 3 else "streaming"
    weir.run(
        ";\n".join(statements), parallelism=1 + seed % 3, settings={"execution.runtime-mode": mode}
    )
    for i, query in enumerate(queries):
        expected = dict(Counter(database.execute(in_dialect(query, 2))))
        assert final_table(tmp_path / f"out{i}") == expected, in_dialect(query, 1)
