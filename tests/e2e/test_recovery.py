"""What a job finds in Kafka when it comes back: its own past, another's, or nothing."""

import shutil
import signal
import time
import uuid

import pytest

from harness import Record, wait_until
from harness.copying import CopyJob


@pytest.fixture
def prefix():
    return f"job-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def job(kafka, weir, prefix):
    return CopyJob(kafka, weir, {"sink.transactional-id-prefix": prefix})


def kill_with_a_transaction_open(job, parallelism):
    process = job.start(interval="15 s", parallelism=parallelism)
    job.send(500)
    job.await_open_transaction(process)
    process.kill()


def test_the_next_run_ends_open_transactions_and_uses_the_same_id(job, prefix):
    kill_with_a_transaction_open(job, 4)
    job.finish(job.start(parallelism=2))
    keys = {record.key.decode() for record in job.kafka.records(f"{prefix}-weir-commits")}
    assert len({key.removesuffix(" probe") for key in keys}) == 1
    assert all(key.startswith(prefix) for key in keys)


@pytest.mark.soak
def test_one_command_aborts_a_dead_jobs_transactions(job, weir):
    kill_with_a_transaction_open(job, 4)
    script = weir.processes[-1].command[-1]
    weir.spawn("abort", "--set", f"execution.checkpointing.dir={weir.checkpoints}", script).wait()
    wait_until(lambda: not job.kafka.has_open_transaction(job.output), "the abort", timeout_s=10)
    assert job.kafka.rows(job.output) == []
    job.finish(job.start())


def test_a_new_prefix_first_settles_what_the_old_one_left(job, prefix):
    kill_with_a_transaction_open(job, 2)
    job.sql = job.sql.replace(prefix, f"{prefix}-new")
    job.finish(job.start())


def run_and_stop(job, count, *flags):
    process = job.start(*flags)
    job.copy(process, count)
    process.terminate()


def test_an_old_copy_of_the_checkpoints_is_refused_until_duplicates_are_accepted(job, weir):
    run_and_stop(job, 50)
    backup = shutil.copytree(weir.checkpoints, weir.folder / "backup")
    run_and_stop(job, 30)
    shutil.rmtree(weir.checkpoints)
    shutil.copytree(backup, weir.checkpoints)

    refused = job.start()
    refused.wait(expect=1)
    refused.wait_for_log(r"ahead .* 80 records, up to checkpoint \d+, but checkpoint \d+ .* 50")
    assert "--accept-duplicates" in refused.log
    assert len(job.kafka.rows(job.output)) == 80

    accepting = job.start("--accept-duplicates")
    job.readers[0].wait_for(110)
    accepting.terminate()
    run_and_stop(job, 5)  # The flag is needed only once.
    ids = sorted(row["id"] for row in job.kafka.rows(job.output))
    assert ids == sorted([*range(85), *range(50, 80)])


def test_a_prefix_that_has_output_is_refused_without_its_checkpoints(job, weir):
    run_and_stop(job, 20)
    shutil.rmtree(weir.checkpoints)
    refused = job.start()
    refused.wait(expect=1)
    assert "comes from another job" in refused.log
    assert len(job.kafka.rows(job.output)) == 20


def test_a_lost_commit_topic_is_refused(job, prefix):
    run_and_stop(job, 20)
    job.kafka.delete_topic(f"{prefix}-weir-commits")
    refused = job.start()
    refused.wait(expect=1)
    assert "has no marker" in refused.log
    job.finish(job.start("--accept-duplicates"))  # After a clean stop there is nothing to repeat.


def test_a_marker_is_found_far_back_in_the_commit_topic(job, prefix):
    run_and_stop(job, 20)
    job.kafka.produce(f"{prefix}-weir-commits", (Record("", key=str(n)) for n in range(40_000)))
    job.finish(job.start())


@pytest.mark.soak
def test_a_rollback_to_a_savepoint_writes_again_only_what_followed_it(job, weir):
    run_and_stop(job, 20)
    settings = ("--set", f"execution.checkpointing.dir={weir.checkpoints}")
    weir.spawn("savepoint", "create", *settings, weir.processes[-1].command[-1], "twenty").wait()
    run_and_stop(job, 10)
    process = job.start("--from", "twenty")
    job.readers[0].wait_for(40)
    process.terminate()
    ids = sorted(row["id"] for row in job.kafka.rows(job.output))
    assert ids == sorted([*range(30), *range(20, 30)])


def test_two_sinks_on_one_cluster_each_stay_exact(kafka, weir):
    job = CopyJob(kafka, weir, second_sink=kafka)
    kill_with_a_transaction_open(job, 2)
    process = job.start()
    job.copy(process, 100)
    job.send(100)
    process.kill()
    job.finish(job.start(parallelism=3))


def test_a_frozen_copy_that_was_taken_over_exits_when_it_wakes(job):
    first = job.start(interval="15 s")
    job.send(100)
    job.await_open_transaction(first)
    first.signal(signal.SIGSTOP)
    second = job.start("--takeover")
    job.copy(second, 100)
    first.signal(signal.SIGCONT)
    first.wait(expect=1)
    assert "taken over" in first.log
    job.finish(second)


@pytest.mark.soak
def test_ids_may_expire_under_an_idle_job_a_fenced_copy_or_a_dead_one(private_kafka, weir):
    kafka = private_kafka(
        properties={
            "transactional.id.expiration.ms": 2000,
            "transaction.remove.expired.transaction.cleanup.interval.ms": 500,
        }
    )
    job = CopyJob(kafka, weir, {"properties.transaction.timeout.ms": 4000})
    first = job.start()
    job.copy(first, 10)
    first.signal(signal.SIGSTOP)
    second = job.start("--takeover")
    job.copy(second, 10)

    time.sleep(4)  # A client cannot ask whether an id has expired.
    job.send(1)
    first.signal(signal.SIGCONT)
    first.wait(expect=1)
    job.copy(second)
    assert "is reconnecting" in second.log, "the id had not expired"
    assert "restarting" not in second.log

    job.send(500)
    second.kill()
    time.sleep(8)  # For the timeout, and then the expiry.
    job.finish(job.start())
