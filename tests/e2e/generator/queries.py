"""Draws queries, in the SQL on which Weir and SQLite agree.

(1) Every relation has the integers a, b and c, the string s and the double v, so any step can
    follow any other. Values are few, so that joins match, groups repeat and NULLs meet.
(2) Only v may depend on the clock, on chance, on metadata or on when a lookup was made. It passes
    through every step, and its value is never compared. A retraction that does not match its row
    still shows, as a row too many or too few.
(3) Orders name every other column, so rows that tie cannot be told apart.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from generator.inputs import Table
from generator.tree import Node, editable, sql, table

Scope = Sequence[Node]  # The aliases whose columns an expression may read.

# In these forms, # is a number, $ a string and ? a condition.
NUMBERS = (
    *("(# + #)", "((# + #) % 5)", "(# - #)", "(# - 1)", "(# * # % 7)", "(# / NULLIF(#, 0))"),
    *("ABS(#)", "(- #)", "COALESCE(#, 1)", "COALESCE(#, #, 0)", "NULLIF(#, #)", "NULLIF(#, 2)"),
    *("CHAR_LENGTH($)", "CASE WHEN ? THEN # ELSE # END", "CASE # WHEN 1 THEN # WHEN 2 THEN 9 END"),
)
STRINGS = (
    *("($ || $)", "SUBSTR($, 2)", "REPLACE($, 'a', 'b')", "COALESCE($, 'none')"),
    *("NULLIF($, 'a')", "CASE WHEN ? THEN $ ELSE 'other' END"),
)
COMPARISONS = (
    *("(# = #)", "(# <> 1)", "(# <> #)", "(# < #)", "(# <= #)", "(# >= 1)", "(# < 4)"),
    *("($ <= $)", "($ <> 'a')", "($ IS NOT NULL)", "($ NOT LIKE '_a%')", "(# IS NULL)"),
    *("(# IS NOT NULL)", "(# IS DISTINCT FROM #)", "(# IN (1, 2, 5))", "(# NOT IN (0, #))"),
    *("(# NOT IN (0, 2, 3))", "(# BETWEEN 0 AND #)"),
)
CONNECTIVES = ("(? AND ?)", "(? OR ?)", "(? OR ?)", "(? OR ?)", "(NOT ?)", "(? IS NOT TRUE)")
AGGREGATES = (
    *("COUNT(*)", "COUNT(#)", "SUM(#)", "MIN(#)", "MAX(#)"),
    *("COUNT(DISTINCT #)", "COUNT(DISTINCT $)", "SUM(DISTINCT #)"),
)
# The input has a 7 or an 8 now and then, which stand for an outlier and for NaN.
DOUBLES = (
    "CAST(# AS DOUBLE) * 0.1e0",
    "CAST(# AS DOUBLE) * 0.25e0 + 1e8",
    "CASE # WHEN 7 THEN 1e20 WHEN 8 THEN «CAST('NaN' AS DOUBLE)¦9e999» ELSE # * 0.1e0 END",
)
STATISTICS = ("SUM", "AVG", "VAR_POP", "VAR_SAMP", "STDDEV_POP", "STDDEV_SAMP")
VOLATILE = (
    "RAND()",
    "CAST(RAND_INTEGER(3) AS DOUBLE)",
    "CAST(ASCII(UUID()) AS DOUBLE)",
    "CAST(EXTRACT(MILLISECOND FROM CURRENT_TIMESTAMP) AS DOUBLE)",
)
NOTHING = "CAST(0 AS DOUBLE)"
LOOKED_UP = "{x}.a, {x}.b, {x}.c, {x}.s, CAST({y}.b AS DOUBLE) AS v"
COLUMNS = "{r}.a, {r}.b, {r}.c, {r}.s, {r}.v"


class Queries:
    """Draws queries over `relations`, which are tables and views."""

    join_kinds: Sequence[str] = ("INNER", "LEFT", "RIGHT", "FULL")
    set_operators: Sequence[str] = (
        "UNION ALL",
        "UNION",
        "INTERSECT",
        "EXCEPT",
        "INTERSECT ALL",
        "EXCEPT ALL",
        "UNION ALL",
    )

    def __init__(
        self, rng: random.Random, relations: Sequence[str], tables: Sequence[Table]
    ) -> None:
        self.rng, self.relations = rng, relations
        self.keys = {t.name: t.key for t in tables if t.key}
        self.timed = [t.name for t in tables if t.timed]
        self.alias_count = 0

    def one_of(self, *words: str) -> str:
        return self.rng.choice(words)

    def option(self, kind: str, *words: str) -> Node:
        return editable(kind, lambda: Node(self.one_of(*words)))

    def alias(self) -> Node:
        self.alias_count += 1
        return Node(f"r{self.alias_count}", kind="alias")

    # Expressions

    def fill(self, forms: Sequence[str], scope: Scope, depth: int) -> Node:
        """Picks a form, and draws what its signs stand for."""
        draws = {"#": self.number, "$": self.string, "?": self.condition}
        form, children = "", dict[str, Node]()
        for character in self.rng.choice(forms):
            if draw := draws.get(character):
                key = f"p{len(children)}"
                children[key] = draw(scope, depth - 1)
                form += f"{{{key}}}"
            else:
                form += character
        return Node(form, children)

    def column(self, scope: Scope, names: str = "abc") -> Node:
        return sql("{r}." + self.rng.choice(names), r=self.rng.choice(scope))

    def number(self, scope: Scope, depth: int) -> Node:
        plain = depth <= 0 or self.rng.random() < 0.6
        return self.column(scope) if plain else self.fill(NUMBERS, scope, depth)

    def string(self, scope: Scope, depth: int) -> Node:
        plain = depth <= 0 or self.rng.random() < 0.6
        return self.column(scope, "s") if plain else self.fill(STRINGS, scope, depth)

    def condition(self, scope: Scope, depth: int) -> Node:
        return self.fill(COMPARISONS + CONNECTIVES if depth > 0 else COMPARISONS, scope, depth)

    def filter(self, scope: Scope, forms: Sequence[str] = ("", " WHERE ?")) -> Node:
        return editable("filter", lambda: self.fill(forms, scope, 3))

    def key(self, scope: Scope) -> Node:
        return editable("key", lambda: self.number(scope, 1))

    def passenger(self, *forms: str) -> str:
        """An expression for v: one of these, or now and then a volatile one."""
        if self.rng.random() < 0.15:
            return f"«{self.one_of(*VOLATILE)}¦0»"
        return self.one_of(*forms)

    def columns(self, scope: Scope, v: str = "") -> Node:
        """Half of them stay as they are, so that keys survive for the planner to find."""

        def draw(name: str) -> Node:
            if self.rng.random() < 0.5:
                return self.column(scope, name)
            return self.string(scope, 2) if name == "s" else self.number(scope, 2)

        v = v or self.passenger("{x}.v", "{y}.v", "COALESCE({y}.v, {x}.v)")
        return sql(
            "{a} AS a, {b} AS b, {c} AS c, {s} AS s, {v} AS v",
            v=sql(v, x=scope[0], y=scope[-1]),
            **{name: editable("expression", partial(draw, name)) for name in "abcs"},
        )

    def statistic(self, r: Node, suffix: Node) -> Node:
        """An aggregate of doubles, whose last digits that count become a small integer. The odd
        offset keeps round results away from the edge between two integers."""
        name, x = self.one_of(*STATISTICS), self.fill(DOUBLES, [r], 1)
        form = "«{name}({x}){suffix}¦STATISTIC('{name}', GROUP_CONCAT(QUOTE({x})){suffix})»"
        return sql(
            "CASE WHEN ABS({f}) < 1e6 THEN CAST(FLOOR({f} * 100 + 0.3712) AS BIGINT) % 11 END",
            f=sql(form, name=Node(name), x=x, suffix=suffix),
        )

    def call(self, forms: Sequence[str], r: Node, suffix: Node) -> Node:
        if self.rng.random() < 0.2:
            return self.statistic(r, suffix)
        return sql("{call}{suffix}", call=self.fill(forms, [r], 2), suffix=suffix)

    def aggregate(self, r: Node) -> Node:
        only = ("", "", " FILTER (WHERE ?)")
        return editable("aggregate", lambda: self.call(AGGREGATES, r, self.fill(only, [r], 2)))

    def order(self, r: Node) -> Node:
        def draw() -> Node:
            ways = ("", " DESC", " NULLS LAST", " DESC NULLS FIRST")
            columns = self.rng.sample("abcs", 4)
            return sql(", ".join(f"{{r}}.{c}{self.one_of(*ways)}" for c in columns), r=r)

        return editable("key", draw)

    def matching(self, x: Node, y: Node) -> Node:
        def draw() -> Node:
            equal = self.one_of(
                *("{m} = {n}", "{m} = {n}", "{m} IS NOT DISTINCT FROM {n}", "{x}.a = {y}.a"),
                *("{x}.s = {y}.s AND {x}.b = {y}.b", "{x}.a = {y}.a AND {x}.b = {y}.b"),
            )
            m, n = self.number([x], 1), self.number([y], 1)
            return sql(equal, m=m, n=n) if "{m}" in equal else sql(equal, x=x, y=y)

        more = self.filter(self.rng.choice(([x], [y], [x, y])), ("", "", " AND ?"))
        return sql("{equal}{more}", equal=editable("join", draw), more=more)

    # Steps

    def source(self, depth: int) -> tuple[Node, Node]:
        """An item of FROM, and its alias."""

        def draw() -> Node:
            if depth <= 0 or self.rng.random() < 0.15:
                return table(self.rng.choice(self.relations))
            return sql("({query})", query=self.query(self.rng.randrange(depth)))

        r = self.alias()
        return sql("{rows} {r}", rows=editable("source", draw), r=r), r

    def copy(self, depth: int) -> Node:
        rows, r = self.source(depth)
        return sql(
            "SELECT " + COLUMNS + " FROM {rows}{where}", rows=rows, r=r, where=self.filter([r])
        )

    def narrowing(self, depth: int) -> Node:
        """Reads few columns, so that the steps below it can leave the rest out."""
        rows, r = self.source(max(depth, 1))
        columns = {"a": "1", "b": "2", "c": "3", "s": "CAST('a' AS «STRING¦TEXT»)", "v": NOTHING}
        columns |= {name: f"{{r}}.{name}" for name in self.rng.sample("abcsv", 2)}
        listed = ", ".join(f"{value} AS {name}" for name, value in columns.items())
        return sql(f"SELECT {listed} FROM {{rows}}", rows=rows, r=r)

    def projection(self, depth: int) -> Node:
        rows, r = self.source(depth)
        distinct = self.one_of("", "", "DISTINCT ")
        return sql(
            f"SELECT {distinct}{{columns}} FROM {{rows}}{{where}}",
            columns=self.columns([r], NOTHING if distinct else ""),
            rows=rows,
            where=self.filter([r], ("", " WHERE ?", " WHERE ?")),
        )

    def grouping(self, depth: int) -> Node:
        rows, r = self.source(depth)
        keys = self.one_of("", "a", "a", "a", "s", "ab", "as")
        parts = {name: self.key([r]) if name in keys else self.aggregate(r) for name in "abc"}
        parts["s"] = sql("{r}.s" if "s" in keys else self.one_of("MIN({r}.s)", "MAX({r}.s)"), r=r)
        parts["v"] = sql(self.passenger("MAX({r}.v)", "SUM({r}.v)", "AVG({r}.v)", NOTHING), r=r)
        # Over no rows, a stream gives no aggregate at all.
        rest = " HAVING COUNT(*) > 0"
        if keys:
            rest = " GROUP BY " + ", ".join(f"{{{key}}}" for key in keys)
            rest += self.one_of("", "", "", " HAVING COUNT(*) > 1", " HAVING {limited} < 4")
        if "{limited}" in rest:
            parts["limited"] = self.aggregate(r)
        form = "SELECT {a} AS a, {b} AS b, {c} AS c, {s} AS s, {v} AS v FROM {rows}{where}" + rest
        return sql(form, rows=rows, where=self.filter([r], ("", "", " WHERE ?")), **parts)

    def regrouping(self, depth: int) -> Node:
        """Groups by v, and then adds those groups up, which gives one answer whatever v is."""
        rows, r = self.source(depth)
        return sql(
            "SELECT a, SUM(b) AS b, SUM(c) AS c, MAX(s) AS s, MIN(v) AS v FROM ("
            "SELECT {key} AS a, COUNT(*) AS b, SUM({r}.c) AS c, MAX({r}.s) AS s, {r}.v "
            "FROM {rows} GROUP BY {key}, {r}.v) {g} GROUP BY a",
            key=self.key([r]),
            rows=rows,
            r=r,
            g=self.alias(),
        )

    def join(self, depth: int) -> Node:
        (left, x), (right, y) = self.source(depth), self.source(depth)
        scope = self.rng.choice(([x], [y], [x, y]))
        parts = {"columns": self.columns([x, y]), "on": self.matching(x, y)}
        if self.rng.random() < 0.15:
            form = "SELECT {columns} FROM {left}, {right} WHERE {on}"
        else:
            form = "SELECT {columns} FROM {left} {kind} JOIN {right} ON {on}{where}"
            parts["kind"] = self.option("join", *self.join_kinds)
            parts["where"] = self.filter(scope, ("", "", " WHERE ?"))
        return sql(form, left=left, right=right, **parts)

    def on_key(self, name: str, x: Node, y: Node) -> Node:
        return sql(" AND ".join(f"{{x}}.{key} = {{y}}.{key}" for key in self.keys[name]), x=x, y=y)

    def lookup(self, depth: int) -> Node:
        """The table `settled` has all its changes before the job starts. Any other gives only v."""
        (rows, r), x, y = self.source(depth), self.alias(), self.alias()
        name = self.one_of("settled", *self.keys)
        kind, on, columns = Node("LEFT"), self.on_key(name, x, y), sql(LOOKED_UP, x=x, y=y)
        if name == "settled":
            kind, columns = self.option("join", "INNER", "LEFT"), self.columns([x, y])
            on = self.rng.choice((on, self.matching(x, y)))
        return sql(
            "SELECT {columns} FROM (SELECT " + COLUMNS + "«, PROCTIME() AS pt¦» FROM {rows}) {x} "
            "{kind} JOIN {table}« FOR SYSTEM_TIME AS OF {x}.pt¦» AS {y} ON {on}{more}",
            more=self.filter([x, y], ("", " AND ?")),
            **{"columns": columns, "rows": rows, "kind": kind, "table": table(name), "on": on},
            **{"r": r, "x": x, "y": y},
        )

    def temporal_join(self, depth: int) -> Node:
        if not (versioned := [name for name in self.timed if name in self.keys]):
            return self.lookup(depth)
        name, x, y = self.one_of(*versioned), self.alias(), self.alias()
        return sql(
            "SELECT " + LOOKED_UP + " FROM {left} {x} "
            "LEFT JOIN {right}« FOR SYSTEM_TIME AS OF {x}.ts¦» AS {y} ON {on}{more}",
            on=self.on_key(name, x, y),
            more=self.filter([x, y], ("", " AND ?")),
            **{"left": table(self.one_of(*self.timed)), "right": table(name), "x": x, "y": y},
        )

    def subquery(self, depth: int) -> Node:
        (outer, x), (inner, y) = self.source(depth), self.source(depth)

        def draw() -> Node:
            tie = sql("{m} = {n}", m=self.column([y]), n=self.number([x], 1))
            parts = {
                "tie": tie,
                "where": self.rng.choice((tie, self.condition([y], 1))),
                "matching": self.matching(x, y),
                "m": self.number([x], 1),
                "n": self.number([y], 1),
                "call": self.aggregate(y),
                "order": self.order(y),
                "also": self.filter([x], ("", " AND ?")),
                "more": self.filter([x], ("", "", " OR ?", " AND ?")),
            }
            form = self.one_of("", "NOT ") + self.one_of(
                "EXISTS (SELECT 1 FROM {inner} WHERE {where}){more}",
                "EXISTS (SELECT 1 FROM {inner} WHERE {matching}){also}",
                "{m} IN (SELECT {n} FROM {inner} WHERE {where}){more}",
                "{m} NOT IN (SELECT {n} FROM {inner} WHERE {where}){more}",
                "{m} < (SELECT MAX({n}) FROM {inner}){more}",
                "{m} <= (SELECT {call} FROM {inner} WHERE {tie}){more}",
                "{m} >= (SELECT {n} FROM {inner} WHERE {where} ORDER BY {order} LIMIT 1){more}",
            )
            used = {key: part for key, part in parts.items() if f"{{{key}}}" in form}
            return sql(form, inner=inner, **used)

        return sql(
            "SELECT {columns} FROM {outer} WHERE {test}",
            columns=self.columns([x]),
            outer=outer,
            test=editable("filter", draw),
        )

    def set_operation(self, depth: int) -> Node:
        operator = self.one_of(*self.set_operators)

        def branch() -> Node:
            rows, r = self.source(depth)
            columns = self.columns([r], "" if operator == "UNION ALL" else NOTHING)
            form = "SELECT {columns} FROM {rows}{where}"
            return sql(form, columns=columns, rows=rows, where=self.filter([r]))

        form = f"{{first}} {operator} {{second}}"
        if operator in ("INTERSECT ALL", "EXCEPT ALL"):  # SQLite needs the copies numbered.
            numbered = "SELECT *, ROW_NUMBER() OVER (PARTITION BY a, b, c, s) FROM"
            both_sides = f"{numbered} ({{first}}) {operator[:-4]} {numbered} ({{second}})"
            form = f"«{form}¦SELECT a, b, c, s, v FROM ({both_sides})»"
        both = sql(form, first=branch(), second=branch())
        return replace(both, kind="union") if "UNION" in operator else both

    def top_n(self, depth: int) -> Node:
        rows, r = self.source(depth)
        bounds = ("n = 1", "n <= 1", "n <= 2", "n <= 3", "3 > n AND a > 0", "n BETWEEN 2 AND 3")
        return sql(
            "SELECT a, b, {c} AS c, s, v FROM (SELECT " + COLUMNS + ", ROW_NUMBER() OVER "
            "(PARTITION BY {key} ORDER BY {order}) AS n FROM {rows}) {ranked} WHERE {bound}",
            c=self.option("expression", "c", "n"),
            key=editable("key", lambda: self.column([r], "aabcs")),
            order=self.order(r),
            bound=self.option("filter", *bounds),
            **{"rows": rows, "r": r, "ranked": self.alias()},
        )

    def first_arrivals(self, depth: int) -> Node:
        """Deduplicates by the clock, and by every column, so that the order does not matter."""
        rows, r = self.source(depth)
        return sql(
            "SELECT a, b, c, s, v FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY a, b, c, s "
            "ORDER BY pt{way}) AS n FROM (SELECT " + COLUMNS + ", «PROCTIME()¦0» AS pt "
            "FROM {rows}) {timed}) {ranked} WHERE n = 1",
            way=self.option("key", "", " DESC"),
            **{"rows": rows, "r": r, "timed": self.alias(), "ranked": self.alias()},
        )

    def limit(self, depth: int) -> Node:
        rows, r = self.source(depth)
        return sql(
            "SELECT * FROM (SELECT " + COLUMNS + " FROM {rows} ORDER BY {order} LIMIT {n}) {first}",
            order=self.order(r),
            n=self.option("filter", "1", "4", "4 OFFSET 2"),
            **{"rows": rows, "r": r, "first": self.alias()},
        )

    def rollup(self, depth: int) -> Node:
        """It leaves out the grand total, which a stream over no rows does not have."""
        rows, r = self.source(depth)
        rest = "{call} AS c, MAX({r}.s) AS s, MAX({r}.v) AS v FROM {rows} GROUP BY"
        return sql(
            f"SELECT {{r}}.a, {{r}}.b, {rest} «GROUPING SETS (({{r}}.a, {{r}}.b), ({{r}}.a))¦"
            f"{{r}}.a, {{r}}.b UNION ALL SELECT {{r}}.a, NULL, {rest} {{r}}.a»",
            call=editable("aggregate", lambda: sql(self.one_of("COUNT(*)", "SUM({r}.c)"), r=r)),
            rows=rows,
            r=r,
        )

    def windowed(self, rows: Node, r: Node, frame: Node, calls: Sequence[str]) -> Node:
        key = editable("key", lambda: self.column([r]))
        over = sql(" OVER (PARTITION BY {key} ORDER BY {frame})", key=key, frame=frame)
        return sql(
            "SELECT {r}.a, {r}.b, {call} AS c, {r}.s, {r}.v FROM {rows}",
            call=editable("aggregate", lambda: self.call(calls, r, over)),
            rows=rows,
            r=r,
        )

    def over(self, depth: int) -> Node:
        rows, r = self.source(depth)
        ends = self.option(
            "aggregate",
            *("1 PRECEDING AND 1 FOLLOWING", "2 PRECEDING AND 1 PRECEDING"),
            *("CURRENT ROW AND UNBOUNDED FOLLOWING", "UNBOUNDED PRECEDING AND CURRENT ROW"),
        )
        by_range = sql("{by}" + self.one_of("", " DESC") + " RANGE", by=self.column([r]))
        by = self.rng.choice((sql("{by} ROWS", by=self.order(r)), by_range))
        calls = ("SUM(#)", "MAX(#)", "COUNT(*)", "RANK()", "DENSE_RANK()")
        return self.windowed(rows, r, sql("{by} BETWEEN {ends}", by=by, ends=ends), calls)

    # Steps in event time. They read `events`, in which a row's id is its second.

    def deduplication(self, _depth: int) -> Node:
        r = self.alias()
        return sql(
            "SELECT a, b, c, s, v FROM (SELECT " + COLUMNS + ", ROW_NUMBER() OVER (PARTITION BY "
            "{key} ORDER BY {r}.«ts¦id»{way}) AS n FROM {events} {r}{where}) {ranked} WHERE n = 1",
            key=editable("key", lambda: self.column([r], "aabcs")),
            way=self.option("key", "", " DESC"),
            where=self.filter([r]),
            **{"events": table("events"), "r": r, "ranked": self.alias()},
        )

    def over_time(self, _depth: int) -> Node:
        r = self.alias()
        start = self.option(
            "aggregate",
            *("ROWS BETWEEN 2", "ROWS BETWEEN UNBOUNDED", "RANGE BETWEEN «INTERVAL '5' SECOND¦5»"),
        )
        frame = sql("{r}.«ts¦id» {start} PRECEDING AND CURRENT ROW", r=r, start=start)
        rows = sql("{events} {r}", events=table("events"), r=r)
        return self.windowed(rows, r, frame, ("SUM(#)", "MIN(#)", "COUNT(*)"))

    def window(self, _depth: int) -> Node:
        r = self.alias()
        tumble = (
            "«TUMBLE(TABLE {events}, DESCRIPTOR(ts), INTERVAL '{step}' SECOND)"
            "¦(SELECT *, id / {step} * {step} AS start FROM {events})»"
        )
        hop = (
            "«HOP(TABLE {events}, DESCRIPTOR(ts), INTERVAL '{step}' SECOND, INTERVAL '10' SECOND)"
            "¦(SELECT *, (id / {step} * {step} - column1 + 60) % 60 AS start FROM {events}, "
            "(VALUES (0), ({step}), (2 * {step}), (3 * {step}), (4 * {step})) WHERE column1 < 10)»"
        )
        return sql(
            "SELECT {key} AS a, «SECOND(window_start)¦start» AS b, {call} AS c, MIN({r}.s) AS s, "
            "MAX({r}.v) AS v FROM " + self.one_of(tumble, hop) + " {r}{where} "
            "GROUP BY «window_start, window_end¦start», {key}",
            key=self.key([r]),
            step=self.option("key", "2", "5"),
            call=self.aggregate(r),
            where=self.filter([r]),
            **{"events": table("events"), "r": r},
        )

    def interval_join(self, _depth: int) -> Node:
        x, y = self.alias(), self.alias()
        return sql(
            "SELECT {columns} FROM {events} {x} {kind} JOIN {events} {y} ON {on} AND "
            "«{y}.ts BETWEEN {x}.ts - INTERVAL '{span}' SECOND AND {x}.ts + INTERVAL '1' SECOND"
            "¦{y}.id BETWEEN {x}.id - {span} AND {x}.id + 1»",
            columns=self.columns([x, y]),
            kind=self.option("join", *self.join_kinds),
            on=self.matching(x, y),
            span=self.option("join", "2", "6"),
            **{"events": table("events"), "x": x, "y": y},
        )

    def steps(self, depth: int) -> list[Callable[[int], Node]]:
        steps = [self.projection, self.grouping, self.grouping, self.regrouping, self.join]
        steps += [self.join, self.join, self.lookup, self.subquery, self.subquery]
        steps += [self.set_operation, self.top_n, self.top_n, self.limit, self.over]
        steps += [
            self.narrowing,
            self.narrowing,
            self.narrowing,
            self.copy,
            self.rollup,
            self.first_arrivals,
        ]
        if depth > 0:
            return [*steps]
        return [
            *steps,
            self.deduplication,
            self.over_time,
            self.window,
            self.interval_join,
            self.temporal_join,
        ]

    def query(self, depth: int) -> Node:
        """A step, with up to `depth` levels of steps below it."""
        return editable("query", lambda: self.rng.choice(self.steps(depth))(depth))


class AppendingQueries(Queries):
    """Queries that never take a row back, and emit each as soon as its input is there."""

    join_kinds = ("INNER",)
    set_operators = ("UNION ALL", "UNION")

    def steps(self, depth: int) -> list[Callable[[int], Node]]:
        return [self.projection, self.projection, self.join, self.set_operation]
