"""How each engine is set up to run a query, and what its process then costs."""

import json
import os
import re
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

from harness import Kafka
from harness.weir import program
from weirdev import flink
from weirdev.process import DIE_WITH_PARENT

PARALLELISM = 2
RUN_LIMIT_S = 1800

FLINK_JVM = ("-Xmx4g", "-XX:+UseParallelGC")
FLINK_SETTINGS = {
    "pipeline.object-reuse": "true",
    "table.optimizer.agg-phase-strategy": "TWO_PHASE",
    "taskmanager.memory.managed.size": "1g",
    "execution.checkpointing.incremental": "true",
    "state.backend.rocksdb.use-bloom-filter": "true",
    "state.backend.rocksdb.timer-service.factory": "HEAP",
}
FLINK_BACKENDS = {"flink": "rocksdb", "flink-heap": "hashmap"}
FLINK_OPTIONS: Mapping[str, Mapping[str, object]] = {
    "source": {"properties.max.poll.records": 5000},
    "sink": {
        "properties.batch.size": 256 << 10,
        "properties.linger.ms": 100,
        "properties.retry.backoff.ms": 5,
        "properties.transaction.timeout.ms": 600_000,
        "sink.transaction-naming-strategy": "POOLING",
    },
    "upsert": {"sink.buffer-flush.interval": "1 s", "sink.buffer-flush.max-rows": 100_000},
}
ENGINES = ("weir", *FLINK_BACKENDS, "floor")


class BenchError(Exception):
    """The benchmark has no result to trust."""


@dataclass(frozen=True)
class Query:
    """A file of queries/, whose format README.md describes."""

    name: str
    text: str

    def directives(self, kind: str) -> list[str]:
        return re.findall(rf"(?m)^-- {kind}: (.*)$", self.text)

    @property
    def inputs(self) -> list[str]:
        return [kind for kind in ("bids", "auctions") if f"${{{kind.upper()}}}" in self.text]

    def suits(self, engine: str) -> bool:
        """Only a query without state has a floor, and for it Flink's two backends are the same."""
        return engine != ("flink-heap" if self.directives("floor") else "floor")


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    memory_bytes: int


@dataclass(frozen=True)
class Job:
    """One run of a query."""

    query: Query
    kafka: Kafka
    inputs: Mapping[str, str]
    output: str
    folder: Path

    def script(self, options: Mapping[str, Mapping[str, object]]) -> Path:
        source = {"scan.bounded.mode": "latest-offset", **options.get("source", {})}
        sink = {
            "scan.startup.mode": None,
            "sink.delivery-guarantee": "exactly-once",
            "sink.transactional-id-prefix": self.output,
            **options.get("sink", {}),
        }
        upsert = {
            **sink,
            "connector": "upsert-kafka",
            "format": None,
            "key.format": "json",
            "value.format": "json",
            **options.get("upsert", {}),
        }
        tables = {
            kind.upper(): self.kafka.table(name, source) for kind, name in self.inputs.items()
        }
        tables["SINK"] = self.kafka.table(self.output, sink)
        tables["UPSERT_SINK"] = self.kafka.table(self.output, upsert)
        path = self.folder / "job.sql"
        path.write_text(Template(self.query.text).safe_substitute(tables))
        return path

    @property
    def settings(self) -> dict[str, object]:
        return {
            "parallelism.default": PARALLELISM,
            "execution.checkpointing.interval": "1s",
            "execution.checkpointing.dir": (self.folder / "checkpoints").as_uri(),
        }

    def run(self, engine: str) -> Cost:
        if engine == "weir":
            flags = [word for k, v in self.settings.items() for word in ("--set", f"{k}={v}")]
            return self._measure([program(), "run", *flags, self.script({})])[0]
        if engine == "floor":
            mode = self.query.directives("floor")[0]
            topics = [self.inputs["bids"], *([self.output] if mode == "copy" else [])]
            cost, report = self._measure([tool_path(), mode, self.kafka.address, *topics])
            if json.loads(report)["rows"] != record_count(self.kafka, topics[0]):
                raise BenchError(f"the floor did not read all of {topics[0]}: {report}")
            return cost
        settings = {
            **self.settings,
            **FLINK_SETTINGS,
            "state.backend.type": FLINK_BACKENDS[engine],
            **dict(line.split("=", 1) for line in self.query.directives("flink")),
        }
        request = flink.request(self.script(FLINK_OPTIONS), settings)
        cost, answer = self._measure(flink.command(FLINK_JVM, self.folder), request)
        flink.check_answer(answer.rpartition(flink.ANSWER)[2])
        return cost

    def _measure(self, command: Sequence[object], stdin: str = "") -> tuple[Cost, str]:
        """Runs a process to its end. Returns what it cost, and its standard output."""
        given, printed, log = (self.folder / name for name in ("stdin", "stdout", "stderr"))
        given.write_text(stdin)
        with given.open() as source, printed.open("w") as out, log.open("w") as err:
            start_s = time.monotonic()
            words = [*DIE_WITH_PARENT, *map(str, command)]
            child = subprocess.Popen(words, cwd=self.folder, stdin=source, stdout=out, stderr=err)
        watchdog = threading.Timer(RUN_LIMIT_S, child.kill)
        watchdog.start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
            wall_s = time.monotonic() - start_s
            child.returncode = os.waitstatus_to_exitcode(status)
        finally:
            watchdog.cancel()
            child.kill()
        if child.returncode != 0:
            raise BenchError(
                f"{command[0]} ended with {child.returncode}:\n{log.read_text()[-4000:]}"
            )
        cost = Cost(usage.ru_utime + usage.ru_stime, wall_s, usage.ru_maxrss << 10)
        return cost, printed.read_text()


def record_count(kafka: Kafka, topic: str) -> int:
    """Holds for a topic that was written without transactions."""
    return sum(kafka.end_offsets(topic).values())


def tool_path() -> Path:
    return program().with_name("bench_tool")


def tool(*arguments: object) -> Any:
    """Runs bench_tool, and returns its report."""
    command = [str(word) for word in (tool_path(), *arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BenchError(f"bench_tool {arguments[0]}: {done.stderr}")
    return json.loads(done.stdout)
