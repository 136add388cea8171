"""A join fans out into a function that waits. Checkpoints go on, and hold the rows of both."""

import os
import subprocess

import pytest

from harness import assert_same_rows
from harness.ledger import FILES, Ledger, checkpoints
from weirdev import ROOT

SIDE = 100
JOB = """
CREATE FUNCTION gated AS 'define_gated' LANGUAGE C;
CREATE TABLE numbers (id BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '100000000',
  'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '{last}');
CREATE TABLE copies (id BIGINT) WITH ({files}, 'path' = '{folder}/copies');
CREATE TABLE more (id BIGINT) WITH ({files}, 'path' = '{folder}/more');

INSERT INTO copies
SELECT gated(a.id * {side} + b.id, IF(a.id = 20 AND b.id = 20, 1, 0))
FROM numbers a JOIN numbers b ON a.id / {side} = b.id / {side};
"""
ANOTHER_STATEMENT = "INSERT INTO more SELECT id FROM numbers WHERE id < 0;"
LOAD = ["--load", "slow.so"]


@pytest.fixture
def script(weir):
    flags = ["-shared", "-fPIC", f"-I{ROOT / 'include'}", "-o", weir.folder / "slow.so"]
    source = ROOT / "tests/e2e/slow_function.c"
    subprocess.run([os.environ.get("CC", "cc"), source, *flags], check=True)
    return JOB.format(side=SIDE, last=SIDE - 1, files=FILES, folder=weir.folder)


@pytest.mark.parametrize(
    ("before", "after", "edit"), [(1, 1, ""), (1, 3, ""), (2, 1, ""), (2, 2, ANOTHER_STATEMENT)]
)
def test_unanswered_rows_outlive_crashes_rescales_and_edits(weir, script, before, after, edit):
    for _ in range(2):
        job = weir.start(script, *LOAD, "--verbose", parallelism=before)
        job.wait_until(lambda j=job: any(size for _, size in checkpoints(j)), "rows in flight")
        job.kill()
    (weir.folder / "open").touch()
    assert "bytes in flight" in weir.run(script + edit, *LOAD, parallelism=after).log
    assert_same_rows(Ledger(weir.folder).ids(), range(SIDE * SIDE))


def test_a_call_that_outlasts_its_timeout_restarts_the_job(weir, script):
    settings = {"table.exec.async-scalar.timeout": "1 s", "restart-strategy.type": "fixed-delay"}
    settings["restart-strategy.fixed-delay.attempts"] = "100"
    job = weir.start(script, *LOAD, settings=settings)
    job.wait_for_log("function gated has not answered within its timeout of 1000 ms")
    (weir.folder / "open").touch()
    job.wait()
    assert_same_rows(Ledger(weir.folder).ids(), range(SIDE * SIDE))
