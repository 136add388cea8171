"""Draws statements, and edits of a script."""

import random
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from generator.batch import answer, open_sqlite
from generator.inputs import Table
from generator.queries import NOTHING, AppendingQueries, Queries
from generator.scripts import Script, Sink, Statement
from generator.tree import Node

SINK_KEYS = ("a", "a", "a", "ab", "ab", "as", "b", "c", "s", "abcs", "abcs", "av", "abcsv")
PARTS = ("filter", "expression", "key", "join", "aggregate", "source", "query")

Edit = Callable[[Script], tuple[Script, str]]  # Gives the new script, and what it did.


class Author:
    """Writes the scripts of one case."""

    def __init__(self, rng: random.Random, tables: Sequence[Table], depth_max: int) -> None:
        self.rng, self.depth_max = rng, depth_max
        self.tables = tables
        changing = [*(table.name for table in tables), "keyless", "captured", "keyed"]
        under_views = Queries(rng, changing, tables)
        self.views = {"shared": under_views.grouping(0), "common": under_views.query(0)}
        self.queries = Queries(rng, [*changing, *self.views], tables)
        self.appending = AppendingQueries(rng, ["events"], tables)
        self.statement_count = 0

    def is_worth_trying(self, statement: Statement, views: Mapping[str, Node]) -> bool:
        """Many queries have an empty answer, which shows little, and a few a huge one."""
        with closing(open_sqlite(self.tables, views)) as database:
            count = answer(database, statement).total()
        return count < 1000 and self.rng.random() < 0.1 + 0.3 * count

    def statement(self, sink: Sink, target: str = "") -> Statement:
        """Without a target, its sink has a topic or a folder of its own."""
        self.statement_count += 1
        while not self.is_worth_trying(drawn := self.draw_statement(sink, target), self.views):
            pass
        return drawn

    def draw_statement(self, sink: Sink, target: str) -> Statement:
        number, rng = self.statement_count, self.rng
        target = target or f"out{number}"
        if sink == "append":
            return Statement(number, self.appending.query(rng.randint(0, 1)), "append", target)
        query = self.queries.query(rng.randint(0, self.depth_max))
        v, sampled = self.queries.passenger("v", "v", NOTHING), rng.random() < 0.05
        plain = Statement(number, query, sink, target, v=v, sampled=sampled)
        if sink != "upsert" and rng.random() < 0.7:
            return plain
        read = query.names("table")
        keys = ["".join(table.key) for table in self.tables if table.key and table.name in read]
        key = rng.choice(keys if keys and rng.random() < 0.4 else SINK_KEYS)
        return replace(plain, key=key, fills_key=rng.random() < 0.3)

    # Edits of meaning

    def redraw(self, query: Node) -> tuple[Node, str]:
        """Draws one part anew, until that makes a difference."""
        while True:
            kind = self.rng.choice(PARTS)
            found = [(at, n.redraw) for at, n in query.walk() if n.kind == kind and n.redraw]
            if found:
                place, draw = self.rng.choice(found)
                if (edited := query.put(place, draw())) != query:
                    return edited, kind

    def edit_query(self, script: Script) -> tuple[Script, str]:
        old = self.rng.choice(script.statements)
        while True:
            query, kind = self.redraw(old.query)
            if self.is_worth_trying(new := replace(old, query=query), script.views):
                return swap(script, old, new), f"another {kind} in {old.number}"

    def edit_view(self, script: Script) -> tuple[Script, str]:
        if not (read := sorted(script.relations() & set(script.views))):
            return self.edit_query(script)
        view = self.rng.choice(read)
        query, kind = self.redraw(script.views[view])
        return replace(script, views={**script.views, view: query}), f"another {kind} in {view}"

    def edit_sink(self, script: Script) -> tuple[Script, str]:
        if not (upserts := [s for s in script.statements if s.sink == "upsert"]):
            return self.add_statement(script)
        old = self.rng.choice(upserts)
        if self.rng.random() < 0.4:
            new = replace(old, target=f"out{old.number}-{script.version}")
            return swap(script, old, new), f"another topic for {old.number}"
        new = replace(old, key=self.rng.choice([key for key in SINK_KEYS if key != old.key]))
        return swap(script, old, new), f"another sink key for {old.number}"

    def add_statement(self, script: Script) -> tuple[Script, str]:
        new = self.statement("upsert" if self.rng.random() < 0.7 else "append")
        statements = list(script.statements)
        statements.insert(self.rng.randint(0, len(statements)), new)
        return replace(script, statements=tuple(statements)), f"added {new.number}"

    def remove_statement(self, script: Script) -> tuple[Script, str]:
        if len(script.statements) == 1:
            return self.add_statement(script)
        old = self.rng.choice(script.statements)
        statements = tuple(s for s in script.statements if s is not old)
        return replace(script, statements=statements), f"removed {old.number}"

    def edit_of_meaning(self) -> Edit:
        edits = [self.edit_view, self.edit_sink, self.add_statement, self.remove_statement]
        return self.rng.choice([*edits, *[self.edit_query] * 7])

    # Edits of names, order and layout

    def rename(self, script: Script) -> tuple[Script, str]:
        """Gives new names, or has things trade the names that they have."""
        queries = [*script.views.values(), *(s.query for s in script.statements)]
        groups = {
            "tables": [table.name for table in self.tables],
            "views": list(script.views),
            "sinks": [f"out{s.number}" for s in script.statements],
            "aliases": sorted(set[str]().union(*(query.names("alias") for query in queries))),
        }
        what = self.rng.choice(list(groups))
        written = [script.names.get(name, name) for name in groups[what]]
        if self.rng.random() < 0.5:
            self.rng.shuffle(written)
        else:
            written = [f"{name}_x" for name in written]
        names = {**script.names, **dict(zip(groups[what], written, strict=True))}
        return replace(script, names=names), f"renamed {what}"

    def reorder(self, script: Script) -> tuple[Script, str]:
        statements = self.rng.sample(script.statements, len(script.statements))
        return replace(script, statements=tuple(statements)), "reordered statements"

    def swap_branches(self, script: Script) -> tuple[Script, str]:
        def swapped(node: Node) -> Node:
            children = {key: swapped(child) for key, child in node.children.items()}
            if node.kind == "union":
                children = {"first": children["second"], "second": children["first"]}
            return replace(node, children=children)

        statements = tuple(replace(s, query=swapped(s.query)) for s in script.statements)
        views = {name: swapped(query) for name, query in script.views.items()}
        return replace(script, statements=statements, views=views), "swapped UNION branches"

    def reformat(self, script: Script) -> tuple[Script, str]:
        as_set = self.rng.random() < 0.5
        return replace(script, reformatted=not script.reformatted, as_set=as_set), "reformatted"

    def edit_of_wording(self) -> Edit:
        edits = (self.rename, self.rename, self.reorder, self.swap_branches, self.reformat)
        return self.rng.choice(edits)


def swap(script: Script, old: Statement, new: Statement) -> Script:
    return replace(script, statements=tuple(new if s is old else s for s in script.statements))
