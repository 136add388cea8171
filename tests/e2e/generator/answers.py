"""Judges what a case left, against the batch answers."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any

from generator.batch import Rows, answer, open_sqlite
from generator.cases import Case
from generator.inputs import Json
from generator.running import Output
from generator.scripts import Statement
from harness import Record


def appended_answer(case: Case, number: int, versions: Sequence[Json]) -> Rows:
    """Each version of a statement adds the rows that the events it took add to its answer.

    The first version also gives the rows of all the events before it.
    """
    total: Rows = Counter()
    first = True
    for version, script in {run.script.version: run.script for run in case.runs}.items():
        for statement in (s for s in script.statements if s.number == number):
            with closing(open_sqlite(case.tables, script.views)) as database:
                answers = []
                for last in (version, -1 if first else version - 1):
                    later = [(event["id"],) for event in versions if event["version"] > last]
                    database.executemany("DELETE FROM events WHERE id = ?", later)
                    answers.append(answer(database, statement))
            total += answers[0] - answers[1]
            first = False
    return total


def without_v(rows: Iterable[Json]) -> Rows:
    return Counter(tuple(row[column] for column in "abcs") for row in rows)


def difference(missing: Iterable[Any], unexpected: Iterable[Any]) -> str:
    lists = {"missing": sorted(missing, key=repr), "unexpected": sorted(unexpected, key=repr)}
    return "\n".join(f"{len(rows)} {what}: {rows[:8]}" for what, rows in lists.items() if rows)


def judge_rows(got: Rows, expected: Rows) -> str:
    return difference((expected - got).elements(), (got - expected).elements())


def judge_table(statement: Statement, got: Rows, expected: Rows) -> str:
    """A sink with a primary key has each key of the answer, with any of that key's rows."""

    def keys(rows: Rows) -> set[tuple[Any, ...]]:
        return {tuple(row["abcs".index(c)] for c in statement.key if c != "v") for row in rows}

    missing = keys(expected) - keys(got) if statement.key else (expected - got).elements()
    return difference(() if statement.sampled else missing, (got - expected).elements())


def judge_changelog(statement: Statement, records: Sequence[Record], expected: Rows) -> str:
    """A retraction must match its row in v too, and on Kafka follow it in its partition."""
    table = Counter[tuple[Any, ...]]()
    for record in records:
        event = record.row
        for side, sign in (("before", -1), ("after", 1)):
            if event.get(side) and event[side]["q"] == statement.number:
                row = (*(event[side][column] for column in "abcsv"), record.partition)
                table[row] += sign
                if table[row] < 0 and statement.sink == "changelog":
                    return f"retracted, but not in its partition then: {event}"
    if unmatched := list(-table):
        return f"retracted, but never emitted: {unmatched[:8]}"
    return judge_table(statement, Counter(row[:4] for row in table.elements()), expected)


def judge_upserts(statement: Statement, output: Output, expected: Rows) -> str:
    records = output.records[statement.target]
    latest = {record.key: record for record in records}
    kept = {key: record.row for key, record in latest.items() if record.value is not None}
    mine = {key: row for key, row in kept.items() if row["q"] == statement.number}
    old = {
        key
        for key, row in mine.items()
        if json.loads(key) != {column: row[column] for column in ("q", *statement.key)}
    }
    got = without_v(row for key, row in mine.items() if key not in old)
    if statement.target in output.untidy:
        got &= expected
    elif old:
        return f"{mine[min(old)]} is left under the key {min(old)}"
    return judge_table(statement, got, expected)


def judge(case: Case, output: Output) -> dict[int, str]:
    """What is wrong with each statement's sink. The number 0 stands for the whole job."""
    faults = {}
    if case.on_kafka:
        ids = Counter((event["id"],) for event in output.versions)
        faults[0] = judge_rows(ids, Counter((row["id"],) for row in case.tables[0].rows))
    script = case.runs[-1].script
    with closing(open_sqlite(case.tables, script.views)) as database:
        for s in script.statements:
            if s.sink == "upsert":
                faults[s.number] = judge_upserts(s, output, answer(database, s))
            elif s.sink != "append":
                faults[s.number] = judge_changelog(s, output.records[s.target], answer(database, s))
    statements = (s for run in case.runs for s in run.script.statements)
    for number, target in {s.number: s.target for s in statements if s.sink == "append"}.items():
        got = without_v(record.row for record in output.records[target])
        faults[number] = judge_rows(got, appended_answer(case, number, output.versions))
    return {number: fault for number, fault in faults.items() if fault}
