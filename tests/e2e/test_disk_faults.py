"""A disk that fills, fails to sync, or gives back other bytes never leads to wrong output."""

import random
import shutil

import pytest

from harness.ledger import Ledger
from harness.weir import program

QUICK_RESTARTS = {
    "restart-strategy.type": "fixed-delay",
    "restart-strategy.fixed-delay.attempts": 1000,
    "restart-strategy.fixed-delay.delay": "20 ms",
}


class Disk:
    def __init__(self, folder):
        self.cue = folder / "cue"
        library = program().parent / "tests/libfaulty_disk.so"
        self.env = {"LD_PRELOAD": str(library), "WEIR_DISK_CUE": str(self.cue)}

    def fail(self, call, folder):
        draft = self.cue.with_suffix(".new")
        draft.write_text(f"{call}\n{folder}")
        draft.rename(self.cue)

    def mend(self):
        self.cue.unlink()


@pytest.mark.parametrize("call", ["write", "fsync"])
@pytest.mark.parametrize("folder", ["checkpoints", "copies"])
def test_the_job_restarts_in_its_process_until_the_disk_works(weir, call, folder):
    ledger, disk = Ledger(weir.folder), Disk(weir.folder)
    job = weir.start(ledger.sql(2000), parallelism=2, settings=QUICK_RESTARTS, env=disk.env)
    ledger.await_more(job)
    disk.fail(call, weir.folder / folder)
    job.wait_for_log(f"restarting .*{folder}.*(No space|Input/output)")
    disk.mend()
    ledger.await_more(job, 1000)
    job.terminate()
    weir.run(ledger.sql())
    ledger.assert_exact()


def test_a_strategy_that_allows_no_restart_ends_the_job(weir):
    ledger, disk = Ledger(weir.folder), Disk(weir.folder)
    job = weir.start(ledger.sql(2000), settings={"restart-strategy.type": "none"}, env=disk.env)
    ledger.await_more(job)
    disk.fail("write", weir.checkpoints)
    job.wait(expect=1)
    assert "No space" in job.log
    weir.run(ledger.sql())
    ledger.assert_exact()


def test_a_job_that_waits_to_restart_hears_a_stop(weir):
    ledger, disk = Ledger(weir.folder), Disk(weir.folder)
    slow = {**QUICK_RESTARTS, "restart-strategy.fixed-delay.delay": "1 h"}
    job = weir.start(ledger.sql(2000), settings=slow, env=disk.env)
    ledger.await_more(job)
    disk.fail("write", weir.folder / "copies")
    job.wait_for_log("restarting")
    stop = weir.spawn("stop", weir.checkpoints)
    stop.wait(expect=1, timeout_s=15)
    assert "No space" in stop.log
    job.wait(expect=1)
    weir.run(ledger.sql())
    ledger.assert_exact()


def test_tolerated_failures_carry_their_changes_forward(weir):
    ledger, disk = Ledger(weir.folder), Disk(weir.folder)
    tolerant = {"execution.checkpointing.tolerable-failed-checkpoints": 1000}
    job = weir.start(ledger.sql(2000), settings=tolerant, env=disk.env)
    ledger.await_more(job)
    disk.fail("write", weir.checkpoints)
    job.wait_until(lambda: job.log.count("failed") >= 3, "three failed checkpoints")
    disk.mend()
    ledger.await_more(job, 1000)
    job.kill()
    assert "restarting" not in job.log
    weir.run(ledger.sql())
    ledger.assert_exact()


def flip(path, chance):
    data = bytearray(path.read_bytes())
    data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
    path.write_bytes(data)


def tear(path, chance):
    path.write_bytes(path.read_bytes()[: chance.randrange(path.stat().st_size)])


def lose(path, _chance):
    path.unlink()


@pytest.mark.parametrize("harm", [flip, tear, lose])
def test_any_damaged_file_is_survived_or_named(weir, harm):
    output, saved = weir.folder / "output", weir.folder / "saved"
    ledger, chance = Ledger(output), random.Random(1)
    job = weir.start(ledger.sql(2000), parallelism=2)
    ledger.await_more(job, 1500)
    job.kill()
    for folder in (output, weir.checkpoints):
        shutil.copytree(folder, saved / folder.name)

    refusals = 0
    for path in sorted(p for p in weir.checkpoints.iterdir() if p.stat().st_size > 0):
        for folder in (output, weir.checkpoints):
            shutil.rmtree(folder)
            shutil.copytree(saved / folder.name, folder)
        before = ledger.ids()
        harm(path, chance)
        again = weir.run(ledger.sql(), parallelism=2, expect=None)
        if again.exit_code == 0:
            ledger.assert_exact()
            continue
        refusals += 1
        assert again.exit_code == 1
        assert path.name in again.log
        assert len(set(ledger.ids())) == len(ledger.ids()) >= len(before)
    assert refusals > 0
