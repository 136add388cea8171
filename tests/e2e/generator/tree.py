"""SQL as a tree that can be edited, and written for Weir or for SQLite."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

Dialect = Literal["weir", "sqlite"]
Place = tuple[str, ...]


@dataclass(frozen=True)
class Node:
    """`form` is text with a {field} for each child, and «Weir's¦SQLite's» where they differ.

    A node of the kind "table" or "alias" is a name. One with `redraw` can draw another that is
    valid in its place, and its kind says what an edit of it changes.
    """

    form: str
    children: Mapping[str, "Node"] = field(default_factory=dict)
    kind: str = ""
    redraw: Callable[[], "Node"] | None = field(default=None, compare=False)

    def text(self, dialect: Dialect, names: Mapping[str, str]) -> str:
        if self.kind in ("table", "alias"):
            return names.get(self.form, self.form)
        parts = {key: child.text(dialect, names) for key, child in self.children.items()}
        return in_dialect(self.form, dialect).format_map(parts)

    def walk(self, place: Place = ()) -> Iterator[tuple[Place, "Node"]]:
        yield place, self
        for key, child in self.children.items():
            yield from child.walk((*place, key))

    def names(self, kind: str) -> set[str]:
        return {node.form for _, node in self.walk() if node.kind == kind}

    def put(self, place: Place, new: "Node") -> "Node":
        """A copy that has `new` at that place."""
        if not place:
            return new
        child = self.children[place[0]].put(place[1:], new)
        return replace(self, children={**self.children, place[0]: child})


@cache
def in_dialect(form: str, dialect: Dialect) -> str:
    return re.sub("«(.*?)¦(.*?)»", r"\1" if dialect == "weir" else r"\2", form)


def sql(form: str, **children: Node) -> Node:
    return Node(form, children)


def table(name: str) -> Node:
    return Node(name, kind="table")


def editable(kind: str, draw: Callable[[], Node]) -> Node:
    return Node("{it}", {"it": draw()}, kind, lambda: editable(kind, draw))
