"""Who runs a job: after a stop, a savepoint, a long upload, many restarts, and without locks."""

import os
import re
import subprocess
import threading
from contextlib import closing
from signal import SIGCONT, SIGSTOP

import pytest

from harness.s3 import S3Fault, S3Proxy, s3_environment
from weirdev.process import LOOPBACK, free_ports

SQL = """
    CREATE TABLE ticks (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100');
    CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole');
    INSERT INTO nowhere SELECT n FROM ticks;"""


def start(weir, *flags, **options):
    return weir.start(SQL, "--log-level", "debug", *flags, parallelism=2, **options)


def two_workers(weir, env=None):
    first = start(weir, "--address", f"{LOOPBACK}:{free_ports(1)[0]}", env=env)
    first.wait_for_log(" took ")
    second = start(weir, "--address", f"{LOOPBACK}:{free_ports(1)[0]}", env=env)
    first.wait_for_log(r"(?s)coordinating 2 .* took ")
    return first, second


def test_a_worker_that_slept_through_a_stop_does_not_start_the_job_again(weir):
    coordinator, sleeper = two_workers(weir)
    sleeper.signal(SIGSTOP)
    coordinator.wait_for_log("lost the worker")
    weir.spawn("stop", weir.checkpoints).wait()
    weir.spawn("savepoint", "create", weir.checkpoints, "monday").wait()
    sleeper.signal(SIGCONT)
    sleeper.wait()
    assert "resuming" not in sleeper.log


@pytest.mark.soak
@pytest.mark.parametrize("then_stopped", [False, True])
def test_a_savepoint_leaves_the_job_to_a_worker_that_was_slow(weir, then_stopped):
    coordinator, sleeper = two_workers(weir)
    sleeper.signal(SIGSTOP)
    coordinator.kill()
    for name in "monday", "tuesday":
        weir.spawn("savepoint", "create", *coordinator.command[-3:], name).wait()
    if then_stopped:
        weir.spawn("stop", weir.checkpoints).wait()
    sleeper.signal(SIGCONT)
    if then_stopped:
        sleeper.wait()
    else:
        sleeper.wait_for_log(r"(?s)coordinating 1 .* took ")


def test_a_worker_joins_where_every_lock_is_granted(weir):
    source = "int flock(int fd, int operation) { return 0; }"
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-xc", "-", "-o", "no_locks.so"]
    subprocess.run(command, input=source, text=True, cwd=weir.folder, check=True)
    env = {"LD_PRELOAD": "./no_locks.so", "ASAN_OPTIONS": "verify_asan_link_order=0"}
    first, second = two_workers(weir, env)
    assert "taken over" not in first.log
    assert "coordinating" not in second.log


def test_a_long_upload_is_not_taken_for_death(weir, minio):
    with closing(S3Proxy(minio.port)) as proxy:
        options = {
            "settings": {"execution.checkpointing.dir": f"s3://{minio.bucket()}/job"},
            "env": s3_environment(proxy.port),
        }
        first = start(weir, **options)
        first.wait_for_log(" took ")
        released = threading.Event()
        upload = proxy.inject(S3Fault("PUT .*manifest-", before=released.wait))
        first.wait_until(lambda: upload.times == 0, "the upload")
        second = start(weir, **options)
        second.wait(expect=1)
        released.set()
        assert "already running" in second.log
        first.terminate()


def test_restarts_leave_no_files_behind_and_still_fence_a_sleeper(weir):
    sleeper = start(weir)
    sleeper.wait_for_log(" took ")
    sleeper.signal(SIGSTOP)
    for restart in range(12):
        job = start(weir, "--takeover")
        job.wait_for_log(r"(?s) took .* took ")
        job.kill() if restart % 2 else job.terminate()
    assert len(list(weir.checkpoints.glob("manifest-*"))) <= 4

    seen = len(sleeper.log)
    sleeper.signal(SIGCONT)
    sleeper.wait(expect=1)
    assert "has taken over" in sleeper.log
    assert len(re.findall(" took ", sleeper.log[seen:])) <= 1  # One may have been stored already.
