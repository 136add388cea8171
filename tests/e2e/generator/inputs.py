"""Draws tables, and the histories of their rows.

(1) A table's `rows` are those that exist after its last message.
(2) The changes of one key stay in one partition. So a truncate, or an update of the key itself,
    comes only in a table of one partition.
"""

import random
import zlib
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]
Encoding = Literal["json", "debezium-json", "upsert"]

NUMBERS = (-2, 0, 1, 1, 2, 3, 4, 5)
RARE_NUMBERS = (7, 8)
WORDS = ("", "a", "ab", "B", "ba", "é")
KEYS = (("a",), ("a",), ("c",), ("s",), ("a", "b"), ("a", "s"))
UNAVAILABLE = "__debezium_unavailable_value"
FROM_OFFSET = "o BIGINT METADATA FROM 'offset' VIRTUAL, v AS CAST(o AS DOUBLE)"
FROM_EVENT_TIME = (
    "o TIMESTAMP_LTZ(3) METADATA FROM 'ingestion-timestamp' VIRTUAL, v AS CAST(SECOND(o) AS DOUBLE)"
)


@dataclass(frozen=True)
class Message:
    partition: int
    key: Json | None
    value: Json | None


@dataclass
class Table:
    name: str
    encoding: Encoding
    key: tuple[str, ...]
    partitions: int
    v: str  # How the column v is declared.
    timed: bool  # Whether it has a watermark, on the second that `id` gives.
    messages: list[Message] = field(default_factory=list)
    rows: list[Json] = field(default_factory=list)


class History:
    """Adds changes to a table."""

    def __init__(self, rng: random.Random, table: Table) -> None:
        self.rng, self.table = rng, table

    def row(self) -> Json:
        row: Json = {"s": self.rng.choice(WORDS), "v": self.rng.randrange(100) / 10}
        row["id"] = len(self.table.messages)
        for name in "abc":
            row[name] = self.rng.choice(RARE_NUMBERS if self.rng.random() < 0.06 else NUMBERS)
        for name in "abcs":
            if name not in self.table.key and self.rng.random() < 0.12:
                row[name] = None
        return row

    def key_of(self, row: Json) -> Json:
        return {name: row[name] for name in self.table.key}

    def send(self, row: Json, value: Json | None) -> None:
        key = self.key_of(row)
        partition = zlib.crc32(repr(key).encode()) % self.table.partitions
        self.table.messages.append(Message(partition, key or None, value))

    def send_event(self, op: str, before: Json | None, after: Json | None) -> None:
        ts_ms = 1000 * len(self.table.messages)
        event = {"op": op, "before": before, "after": after, "ts_ms": ts_ms}
        self.send(after or before or dict.fromkeys(self.table.key), event)

    def take(self, like: Json) -> Json | None:
        """Removes and returns the row with the same key, if there is one."""
        for i, row in enumerate(self.table.rows):
            if self.key_of(row) == self.key_of(like):
                return self.table.rows.pop(i)
        return None

    def append(self) -> None:
        row = self.row()
        self.table.rows.append(row)
        self.table.messages.append(Message(self.rng.randrange(self.table.partitions), None, row))

    def change_without_key(self) -> None:
        rows = self.table.rows
        op = self.rng.choice("cccuud" if len(rows) < 12 else "ud") if rows else "c"
        before = None if op == "c" else rows.pop(self.rng.randrange(len(rows)))
        after = None if op == "d" else self.row()
        if after and rows and self.rng.random() < 0.15:
            after = self.rng.choice(rows)
        rows += [after] if after else []
        self.send_event(op, before, after)

    def draw_keyed(self) -> tuple[Json, Json | None]:
        """A new row, often much like one that exists, and the row that it displaces."""
        row = self.row()
        if self.table.rows and self.rng.random() < (0.4 if len(self.table.rows) < 12 else 1):
            kept = [*self.table.key, *self.rng.sample("abcsv", self.rng.randint(0, 5))]
            other = self.rng.choice(self.table.rows)
            row |= {name: other[name] for name in kept}
        return row, self.take(row)

    def upsert(self) -> None:
        row, _ = self.draw_keyed()
        deletes = self.rng.random() < 0.25
        self.table.rows += [] if deletes else [row]
        self.send(row, None if deletes else row)

    def before(self, row: Json) -> Json:
        """As Postgres gives it: whole, or the key with NULLs or zeros for the rest."""
        zeros = {"a": 0, "b": 0, "c": 0, "s": "", "v": 0.0}
        return self.rng.choice((row, dict.fromkeys(row), zeros, {})) | self.key_of(row)

    def capture(self) -> None:
        """One thing that Debezium may report of a table with a primary key."""
        rows, chance = self.table.rows, self.rng.random()
        if chance < 0.03:  # Another snapshot.
            for row in rows:
                self.send_event("r", None, row)
            return
        if chance < 0.05 and self.table.partitions == 1:
            rows.clear()
            self.table.messages.append(Message(0, None, {"op": "t", "ts_ms": 0}))
            return
        row, old = self.draw_keyed()
        if chance < 0.28:  # A delete and its tombstone, perhaps of a row that was never seen.
            self.send_event("d", self.before(old or row), None)
            self.send(row, None)
            return
        if old:
            unchanged = old["s"] == row["s"] and row["s"] and "s" not in self.table.key
            after = row | {"s": UNAVAILABLE} if unchanged and self.rng.random() < 0.5 else row
            op = "r" if after is row and chance > 0.9 else "u"
            self.send_event(op, self.before(old) if op == "u" and chance < 0.6 else None, after)
        elif rows and chance < 0.4 and self.table.partitions == 1:  # A row gets another key.
            self.send_event("u", self.before(rows.pop(self.rng.randrange(len(rows)))), row)
        else:
            self.send_event(self.rng.choice("ccru"), None, row)
        rows.append(row)


def draw_tables(rng: random.Random, on_kafka: bool, event_count: int, changes: int) -> list[Table]:
    """`events` has an event time. Each table that changes does so about `changes` times."""

    def draw(name: str, encoding: Encoding, keyed: bool, count: int) -> Table:
        vs = ["v DOUBLE"] * 5 + ["v AS RAND()"]
        if on_kafka or encoding == "debezium-json":
            vs += [FROM_OFFSET if on_kafka else FROM_EVENT_TIME] * 2
        partitions = rng.choice((1, 1, 2, 3)) if on_kafka and (keyed or encoding == "json") else 1
        timed = name == "events" or rng.random() < 0.3
        key = rng.choice(KEYS) if keyed else ()
        table = Table(name, encoding, key, partitions, rng.choice(vs), timed)
        history = History(rng, table)
        captured = history.capture if keyed else history.change_without_key
        change = {"json": history.append, "upsert": history.upsert, "debezium-json": captured}
        while len(table.messages) < count:
            change[encoding]()
        return table

    upsert: Encoding = "upsert" if on_kafka else "debezium-json"
    return [
        draw("events", "json", False, event_count),
        draw("plain", "json", False, rng.randint(5, 20)),
        draw("keyless", "debezium-json", False, changes),
        draw("captured", "debezium-json", True, changes),
        draw("keyed", upsert, True, changes),
        draw("settled", rng.choice((upsert, "debezium-json")), True, 20),
    ]
