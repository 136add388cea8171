"""Runs a case, and reads what it left."""

import json
import subprocess
import time
import uuid
from collections.abc import Mapping, Sequence, Set
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from generator.cases import PORTIONS_PER_RUN, Case, Run
from generator.inputs import Json, Table
from generator.scripts import PROGRESS, Script, Site
from harness import Kafka, Record, Weir

SCRIPT = "job.sql"


class JobError(Exception):
    """The job failed, hung or was refused, or its plan for an edit was wrong."""


@dataclass(frozen=True)
class Output:
    records: Mapping[str, Sequence[Record]]  # Those of each topic or folder.
    versions: Sequence[Json]  # The id of each event, and the version of the script that took it.
    untidy: Set[str]  # The sinks that Weir has said it cannot rid of their old keys.


def run_case(case: Case, folder: Path, broker: str) -> Output:
    site = Site(folder, broker if case.on_kafka else None, f"generated-{uuid.uuid4().hex[:8]}")
    statements = [s for run in case.runs for s in run.script.statements]
    read = {"events"}.union(*(run.script.relations() for run in case.runs))
    tables = [table for table in case.tables if table.name in read]
    records: dict[str, Sequence[Record]] = {}
    versions = []
    untidy: Set[str] = set()
    try:
        with closing(Weir(folder)) as weir:
            if case.on_kafka:
                with closing(Kafka(broker)) as kafka:
                    topics = sorted({s.target for s in statements if s.sink != "file"})
                    job = KafkaJob(weir, kafka, site, tables, topics, len(case.runs))
                    for run in case.runs:
                        job.run(run)
                    records = {name: kafka.records(site.topic(name)) for name in topics}
                    versions = [record.row for record in job.progress.catch_up()]
                    untidy = job.untidy
            else:
                for table in tables:
                    lines = (json.dumps(m.value) + "\n" for m in table.messages if m.value)
                    (folder / table.name).write_text("".join(lines))
                (run,) = case.runs
                weir.run(run.script.text(tables, site), parallelism=run.parallelism)
    except (AssertionError, TimeoutError, subprocess.TimeoutExpired) as error:
        log = weir.processes[-1].log if weir.processes else ""
        raise JobError(f"{str(error).splitlines()[0]}\n{log[-3000:]}") from error
    for target in {s.target for s in statements if s.sink == "file"}:
        files = (folder / target).glob("[!._]*")
        records[target] = [Record(line) for f in files for line in f.read_bytes().splitlines()]
    return Output(records, versions, untidy)


class KafkaJob:
    """Each run gets its share of the input, in portions. Every portion has an event."""

    def __init__(
        self,
        weir: Weir,
        kafka: Kafka,
        site: Site,
        tables: Sequence[Table],
        outputs: Sequence[str],
        run_count: int,
    ) -> None:
        self.weir, self.kafka, self.site, self.tables = weir, kafka, site, tables
        self.portion_count, self.portions_sent = run_count * PORTIONS_PER_RUN, 0
        self.events_sent = 0
        self.untidy: set[str] = set()
        partitions = {t.name: t.partitions for t in tables} | dict.fromkeys(outputs, 2)
        for name, count in (partitions | {PROGRESS: 1}).items():
            kafka.create_topic(site.topic(name), count)
        kafka.create_topic(site.topic("weir-commits"), config={"cleanup.policy": "compact"})
        self.producer = kafka.producer({"linger.ms": 0})
        self.progress = kafka.reader(site.topic(PROGRESS))

    def send_portion(self) -> None:
        for table in reversed(self.tables):  # Events go last, since they stand for the rest.
            count = 1 if table.name == "settled" else self.portion_count
            first, end = (len(table.messages) * (self.portions_sent + i) // count for i in (0, 1))
            records = [Record(m.value, m.key, m.partition) for m in table.messages[first:end]]
            self.kafka.produce(self.site.topic(table.name), records, producer=self.producer)
            if table.name == "events":
                self.events_sent = end
        self.portions_sent += 1

    def committed(self) -> bool:
        self.progress.poll()
        return len(self.progress.records) >= self.events_sent

    def check_keeps_all(self) -> None:
        check = self.weir.spawn("check", "--json", SCRIPT)
        check.wait()
        plan = json.loads(check.stdout)
        changed = [state for state in plan["states"] if state["fate"] != "kept"]
        if plan["reread"] or changed:
            raise JobError(f"no meaning changed, yet weir check has {changed}, {plan['reread']}")

    def flags_for(self, script: Script) -> list[str]:
        """Keys that depended on v cannot be found again, and an edit is refused for that."""
        check = self.weir.spawn("check", "--json", SCRIPT)
        check.wait(expect=None)
        refusals = [o for o in json.loads(check.stdout)["obstacles"] if "its old keys" in o]
        for s in script.statements:
            name = script.names.get(f"out{s.number}", f"out{s.number}")
            if any(f'"{name}"' in refusal for refusal in refusals):
                self.untidy.add(s.target)
        if not refusals:
            return []
        self.weir.spawn("stop", SCRIPT).wait()  # The flag would give up what a kill has left.
        return ["--accept-state-loss"]

    def run(self, run: Run) -> None:
        (self.weir.folder / SCRIPT).write_text(run.script.text(self.tables, self.site))
        self.send_portion()
        if run.keeps_all:
            self.check_keeps_all()
        flags = self.flags_for(run.script) if run.script.version > 0 else []
        process = self.weir.spawn("run", "--parallelism", run.parallelism, *flags, SCRIPT)
        for _ in range(PORTIONS_PER_RUN - 1):
            if run.waits:
                process.wait_until(self.committed, "the input so far to be committed")
            self.send_portion()
        if run.end == "finish":
            process.wait()
        elif run.end == "stop":
            process.terminate()
        else:
            time.sleep(run.kill_after_s)
            process.kill()
