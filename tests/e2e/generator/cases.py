"""Draws all that one seed does: its input, its scripts, and how each run of the job ends."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from generator.edits import Author
from generator.inputs import Table, draw_tables
from generator.scripts import Script

EDITED_RUNS = 6
EDITS_PER_RUN = 4
PORTIONS_PER_RUN = 3


@dataclass(frozen=True)
class Run:
    """One `weir run`. On Kafka, input comes before it starts and while it runs."""

    script: Script
    parallelism: int
    end: Literal["finish", "stop", "kill"]
    kill_after_s: float = 0  # From its last input.
    waits: bool = True  # Whether it commits some input first, or may be killed as it starts.
    edits: tuple[str, ...] = ()
    keeps_all: bool = False  # Whether those edits changed no meaning.


@dataclass(frozen=True)
class Case:
    kind: str
    seed: int
    on_kafka: bool
    tables: Sequence[Table]
    runs: Sequence[Run]

    def size(self) -> int:
        """How many of its kind it tries: edits, or queries."""
        return sum(len(run.edits) for run in self.runs) or len(self.runs[-1].script.statements)


def draw_settings(rng: random.Random) -> dict[str, str]:
    choices = {
        "table.exec.state.ttl": "1 d",
        "table.optimizer.non-deterministic-update.strategy": "TRY_RESOLVE",
        "execution.buffer-timeout.interval": "0 ms",
        "execution.checkpointing.aligned-checkpoint-timeout": "0 ms",
    }
    return {key: value for key, value in choices.items() if rng.random() < 0.3}


def draw_run(rng: random.Random, script: Script) -> Run:
    parallelism = rng.randint(1, 3)
    if rng.random() < 0.4:
        return Run(script, parallelism, "stop")
    return Run(script, parallelism, "kill", rng.uniform(0, 0.25), waits=rng.random() < 0.7)


def query_case(seed: int) -> Case:
    """Of four seeds in a row, one is on Kafka with restarts, and one is in batch mode."""
    rng = random.Random(f"queries {seed}")
    on_kafka, batch = seed % 4 == 0, seed % 4 == 3
    # A file is read 1,024 rows at a time, so only a long history takes several batches.
    long = seed % 8 == 1
    tables = draw_tables(rng, on_kafka, 14, 1100 if long else rng.randint(20, 50))
    author = Author(rng, tables, depth_max=1 if long else 3)
    if on_kafka:
        statements = [author.statement("upsert", "upserts") for _ in range(17)]
        statements += [author.statement("changelog", "changes") for _ in range(4)]
        statements += [author.statement("file") for _ in range(4)]
    else:
        statements = [author.statement("file") for _ in range(50)]
    settings = {"execution.runtime-mode": "batch"} if batch else draw_settings(rng)
    script = Script(tuple(statements), author.views, settings, as_set=rng.random() < 0.5)
    runs = [draw_run(rng, script) for _ in range(rng.randint(1, 2) if on_kafka else 0)]
    return Case("queries", seed, on_kafka, tables, [*runs, Run(script, 1 + seed % 3, "finish")])


def edit_case(seed: int) -> Case:
    rng = random.Random(f"edits {seed}")
    tables = draw_tables(rng, True, EDITED_RUNS * PORTIONS_PER_RUN, rng.randint(40, 70))
    author = Author(rng, tables, depth_max=2)
    statements = [author.statement("append" if i < 2 else "upsert") for i in range(6)]
    script = Script(tuple(statements), author.views, draw_settings(rng))
    runs = [replace(draw_run(rng, script), waits=True)]
    while len(runs) < EDITED_RUNS:
        # After a run that was killed early, the rebuild for its edits may still be due.
        keeps_all = runs[-1].waits and rng.random() < 0.3
        known = {s.number for s in script.statements}
        script = script if keeps_all else replace(script, version=script.version + 1)
        edits = []
        for i in range(EDITS_PER_RUN):
            of_wording = keeps_all or (i > 0 and rng.random() < 0.2)
            edit = author.edit_of_wording() if of_wording else author.edit_of_meaning()
            script, what = edit(script)
            edits.append(what)
        run = replace(draw_run(rng, script), edits=tuple(edits), keeps_all=keeps_all)
        runs.append(run)
        # If a new append-only sink were edited while it catches up, no one answer would be right.
        adds = any(s.sink == "append" and s.number not in known for s in script.statements)
        if not run.waits and (adds or rng.random() < 0.5):
            runs.append(replace(draw_run(rng, script), waits=True))
    runs[EDITED_RUNS - 1 :] = [replace(runs[EDITED_RUNS - 1], end="finish", waits=True)]
    return Case("edits", seed, True, tables, runs)


KINDS: dict[str, Callable[[int], Case]] = {"queries": query_case, "edits": edit_case}
