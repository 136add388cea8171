"""Tries a case and, if it fails, narrows it to a small one and describes that."""

import json
import tempfile
import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from generator.answers import judge
from generator.cases import Case
from generator.running import JobError, run_case
from generator.scripts import Site
from generator.tree import Node, table

NARROWING_S = 30


def faults_of(case: Case, broker: str) -> dict[int, str]:
    with tempfile.TemporaryDirectory(prefix="weir-generated-") as folder:
        try:
            return judge(case, run_case(case, Path(folder), broker))
        except JobError as error:
            return {0: str(error)}


def numbers(case: Case) -> list[int]:
    return sorted({s.number for run in case.runs for s in run.script.statements})


def only(case: Case, kept: Collection[int]) -> Case:
    """The case with just these statements."""
    runs = []
    for run in case.runs:
        statements = tuple(s for s in run.script.statements if s.number in kept)
        runs.append(replace(run, script=replace(run.script, statements=statements)))
    return replace(case, runs=runs)


def simpler_queries(query: Node, case: Case) -> Iterator[Node]:
    """One of its subqueries, or the query with a table for a subquery, or without a filter."""
    parts = [(place, node) for place, node in query.walk() if place]
    yield from (node for _, node in parts if node.kind == "query")
    for place, node in parts:
        if node.kind == "source" and node.children["it"].kind != "table":
            read = node.names("table") & {t.name for t in case.tables}
            yield from (query.put(place, table(name)) for name in sorted(read))
    for place, node in parts:
        if node.kind == "filter" and node.children["it"].form.startswith(" "):
            yield query.put(place, Node(""))


def smaller_cases(case: Case, faults: Collection[int]) -> Iterator[Case]:
    if len(every := numbers(case)) > 1:
        yield from (only(case, [number]) for number in sorted(faults)[:2] if number)
        yield only(case, every[: len(every) // 2])
        yield only(case, every[len(every) // 2 :])
    elif case.kind == "edits" and len(case.runs) > 2:
        first, second, *_ = runs = case.runs
        yield replace(case, runs=[*runs[:-2], replace(runs[-2], end="finish", waits=True)])
        start = replace(first, script=second.script)
        yield replace(case, runs=[start, *runs[2:]])
    elif case.kind == "queries":
        script = case.runs[0].script
        (statement,) = script.statements
        for query in simpler_queries(statement.query, case):
            simpler = replace(script, statements=(replace(statement, query=query),))
            yield replace(case, runs=[replace(run, script=simpler) for run in case.runs])


def narrow(case: Case, faults: dict[int, str], broker: str) -> tuple[Case, dict[int, str]]:
    deadline = time.monotonic() + NARROWING_S
    while True:
        for smaller in smaller_cases(case, faults):
            if time.monotonic() > deadline:
                return case, faults
            if found := faults_of(smaller, broker):
                case, faults = smaller, found
                break
        else:
            return case, faults


def describe(case: Case, faults: dict[int, str]) -> str:
    """A fault that depends on timing may not have come again, so other statements are cut here."""
    number = min(faults)
    shown = only(case, [number]) if number else case
    site = Site(Path("."), "localhost:9092" if case.on_kafka else None, "generated")
    lines, text = [], ""
    for run in shown.runs:
        lines.append(f"-- Parallelism {run.parallelism}, to a {run.end}. {'; '.join(run.edits)}")
        before, text = text, replace(run.script, reformatted=False).text(case.tables, site)
        lines += [line for line in text.splitlines() if line not in before.splitlines()]
    read = set[str]().union(*(run.script.relations() for run in shown.runs))
    for t in case.tables:
        if t.name in read and len(t.messages) < 100:
            lines.append(f"-- {t.name}: partition, key and value")
            lines += [
                f"{m.partition} {json.dumps(m.key)} {json.dumps(m.value)}" for m in t.messages
            ]
    replay = f"tools/python -m generator {case.kind} {case.seed}"
    replay += f" --statement {numbers(case)[0]}" if len(numbers(case)) == 1 else ""
    return "\n".join([*lines, f"Seed {case.seed}: {faults[number]}", f"Replay: {replay}"])


def try_case(case: Case, broker: str) -> str | None:
    """The report of its failure, if it fails."""
    faults = faults_of(case, broker)
    return describe(*narrow(case, faults, broker)) if faults else None


def try_seeds(cases: Iterator[Case], count: int, broker: str) -> int:
    """Goes on until `count` queries or edits are tried. Returns how many cases failed."""
    tried = failed = 0
    while tried < count:
        case = next(cases)
        tried += case.size()
        if report := try_case(case, broker):
            failed += 1
            print(report)
        print(f"{tried} {case.kind} up to seed {case.seed}; {failed} seeds failed", flush=True)
    return failed
