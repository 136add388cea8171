"""A script: its views, statements, sinks and names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from generator.inputs import Table
from generator.tree import Dialect, Node, in_dialect

Sink = Literal["upsert", "append", "changelog", "file"]  # A file holds a changelog too.

PROGRESS = "progress"


@dataclass(frozen=True)
class Statement:
    """An INSERT and its sink. Each row begins with `number`, so sinks can share a topic."""

    number: int
    query: Node
    sink: Sink
    target: str  # The sink's topic or folder.
    key: str = ""  # The sink's primary key, a letter each. Rows need not differ in them.
    fills_key: bool = False  # Whether a NULL in the key is replaced, or else its row left out.
    v: str = "v"
    sampled: bool = False  # Whether a filter on v lets only some of the rows through.

    def select(self, dialect: Dialect, names: Mapping[str, str]) -> str:
        columns = {name: name for name in "abcs"} | {"v": in_dialect(self.v, dialect)}
        conditions = ["FLOOR(v * 3) <> 1"] if self.sampled and dialect == "weir" else []
        for name in self.key:
            if self.fills_key or name == "v":
                columns[name] = f"COALESCE({columns[name]}, {repr('-') if name == 's' else -1})"
            else:
                conditions.append(f"{name} IS NOT NULL")
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        query = self.query.text(dialect, names)
        return f"SELECT {self.number}, {', '.join(columns.values())} FROM ({query}) q{where}"


@dataclass(frozen=True)
class Site:
    """Where a job's tables are. Without a broker, all are files."""

    folder: Path
    broker: str | None
    prefix: str

    def topic(self, name: str) -> str:
        return f"{self.prefix}-{name}"

    def on_file(self, name: str, encoding: str) -> dict[str, str]:
        return {"connector": "filesystem", "path": str(self.folder / name), "format": encoding}

    def on_kafka(self, name: str, encoding: str) -> dict[str, str]:
        options = {"connector": "kafka", "format": encoding}
        if encoding == "upsert":
            options = {"connector": "upsert-kafka", "key.format": "json", "value.format": "json"}
        broker = {"properties.bootstrap.servers": str(self.broker)}
        return options | {"topic": self.topic(name)} | broker

    def source(self, table: Table) -> dict[str, str]:
        """A topic is bounded by the offsets that it will reach, so the last run ends by itself."""
        if not self.broker:
            return self.on_file(table.name, table.encoding)
        partitions = [message.partition for message in table.messages]
        ends = (f"partition:{p},offset:{partitions.count(p)}" for p in range(table.partitions))
        options = self.on_kafka(table.name, table.encoding)
        if table.encoding != "upsert":
            options["scan.startup.mode"] = "earliest-offset"
        options["scan.bounded.mode"] = "specific-offsets"
        return options | {"scan.bounded.specific-offsets": ";".join(ends)}

    def sink(self, kind: Sink, target: str) -> dict[str, str]:
        if kind == "file":
            return self.on_file(target, "debezium-json")
        encodings = {"upsert": "upsert", "append": "json", "changelog": "debezium-json"}
        options = self.on_kafka(target, encodings[kind])
        return options | {"sink.transactional-id-prefix": self.prefix}


@dataclass(frozen=True)
class Script:
    """On Kafka it also writes each id of `events` to a topic, with `version`. That shows how far
    the job has come, and which version of an edited script took which input."""

    statements: tuple[Statement, ...]
    views: Mapping[str, Node]
    settings: Mapping[str, str]
    names: Mapping[str, str] = field(default_factory=dict)  # Those that are written otherwise.
    version: int = 0
    reformatted: bool = False
    as_set: bool = True

    def relations(self) -> set[str]:
        """The tables and views that it reads."""
        direct = set[str]().union(*(s.query.names("table") for s in self.statements))
        return direct.union(*(self.views[v].names("table") for v in direct & set(self.views)))

    def text(self, tables: Sequence[Table], site: Site) -> str:
        def name(of: str) -> str:
            return self.names.get(of, of)

        def create(of: str, columns: str, key: Sequence[str], options: Mapping[str, str]) -> str:
            columns += f", PRIMARY KEY ({', '.join(key)}) NOT ENFORCED" if key else ""
            pairs = ", ".join(f"'{option}' = '{value}'" for option, value in options.items())
            return f"CREATE TABLE {name(of)} ({columns}) WITH ({pairs})"

        read = self.relations() | ({"events"} if site.broker else set())
        lines = [f"SET '{key}' = '{value}'" for key, value in self.settings.items()]
        for table in tables:
            columns = f"a BIGINT, b BIGINT, c INT, s STRING, {table.v}"
            if table.timed:
                columns += ", id INT, ts AS TO_TIMESTAMP_LTZ(id, 0), WATERMARK FOR ts AS ts"
            if table.name in read:
                lines.append(create(table.name, columns, table.key, site.source(table)))
        for view, query in self.views.items():
            if view in read:
                lines.append(f"CREATE VIEW {name(view)} AS {query.text('weir', self.names)}")
        inserts = []
        for s in self.statements:
            sink, key = f"out{s.number}", ["q", *s.key] if s.key else []
            columns = "q INT, a BIGINT, b BIGINT, c BIGINT, s STRING, v DOUBLE"
            lines.append(create(sink, columns, key, site.sink(s.sink, s.target)))
            inserts.append(f"INSERT INTO {name(sink)} {s.select('weir', self.names)}")
        if site.broker:
            lines.append(create(PROGRESS, "id INT, version INT", (), site.sink("append", PROGRESS)))
            inserts += [f"INSERT INTO {PROGRESS} SELECT id, {self.version} FROM {name('events')}"]
        if self.as_set:
            inserts = [f"EXECUTE STATEMENT SET BEGIN\n{inserts[0]}", *inserts[1:], "END"]
        text = "".join(f"{line};\n" for line in lines + inserts)
        return reformat(text) if self.reformatted else text


def reformat(text: str) -> str:
    """Changes the case, the spaces and the comments, outside quotes."""
    parts = re.split("('[^']*')", text)
    parts[::2] = [p.lower().replace(", ", "\n  ,").replace(";", " /* end */;") for p in parts[::2]]
    return "-- Reformatted.\n" + "".join(parts)
