"""A proxy loses, delays and repeats the request that commits, or slows the broker down."""

import re
import time
from pathlib import Path

import pytest

from harness import Fault, wait_until
from harness.copying import CopyJob

MIB = 1 << 20


@pytest.fixture
def job(proxied_kafka, weir):
    return CopyJob(proxied_kafka, weir, {"properties.transaction.timeout.ms": 8000})


def block_commits(proxy, *, keep=False):
    """The client repeats a lost request, so all of its tries must be lost too."""
    first = proxy.inject(Fault(drop_request=True, keep=keep))
    for _ in range(1000):
        proxy.inject(Fault(drop_request=True))
    return first


@pytest.mark.parametrize("moment", ["before", "during", "after"])
def test_kill_between_checkpoint_and_commit(job, proxy, moment):
    process = job.start()
    job.copy(process, 10)
    if moment == "after":
        fault = proxy.inject(Fault(reply_delay_s=2, drop_reply=True))
    else:
        fault = block_commits(proxy, keep=True)
    job.send(1000)
    fault.wait()
    process.kill()
    if moment == "during":
        assert proxy.release() == 0  # The request outlives the process that sent it.
    proxy.reset()
    assert (len(job.kafka.rows(job.output)) == 10) == (moment == "before")
    job.finish(job.start())


@pytest.mark.soak
def test_downtime_beyond_the_transaction_timeout_loses_nothing(proxied_kafka, weir, proxy):
    job = CopyJob(proxied_kafka, weir, {"properties.transaction.timeout.ms": 2000})
    process = job.start()
    job.copy(process, 10)
    fault = block_commits(proxy)
    job.send(1000)
    fault.wait()
    process.kill()
    proxy.reset()
    wait_until(lambda: not job.kafka.has_open_transaction(job.output), "the broker to abort")
    process = job.start()
    job.finish(process)
    assert len(job.kafka.records(job.output, committed=False)) > job.sent
    assert "restarting" not in process.log


@pytest.mark.parametrize(
    "lost", ["drop_request", pytest.param("drop_reply", marks=pytest.mark.soak)]
)
def test_a_late_commit_cannot_end_the_next_transaction(job, proxy, lost):
    process = job.start(interval="1500 ms")
    job.copy(process, 10)
    fault = proxy.inject(Fault(keep=True, **{lost: True}))
    job.copy(process, 100)
    fault.wait()

    def open_transaction():
        job.send(1)
        return job.kafka.has_open_transaction(job.output)

    process.wait_until(open_transaction, "the next transaction")
    assert proxy.release() != 0, "the broker took the old request for this transaction's"
    job.finish(process)
    assert "restarting" not in process.log


@pytest.mark.soak
def test_commits_survive_one_fault_after_another(job, proxy):
    process = job.start()
    job.copy(process, 10)
    for faults in (
        [Fault(request_delay_s=0.7)],
        [Fault(reply_delay_s=0.7)],
        [Fault(drop_request=True), Fault(drop_reply=True)],
        [Fault(drop_reply=True), Fault(), Fault(drop_reply=True)],  # The last is the probe's.
    ):
        for fault in faults:
            proxy.inject(fault)
        job.copy(process, 200)
        faults[-1].wait()
    job.finish(process)
    assert "restarting" not in process.log


def test_a_broken_link_is_named_and_waited_for(proxied_kafka, weir, proxy):
    job = CopyJob(proxied_kafka, weir, {"properties.transaction.timeout.ms": 2000})
    process = job.start()
    job.copy(process, 10)
    fault = block_commits(proxy)
    job.send(100)
    fault.wait()
    proxy.cut()
    process.wait_for_log(r'sink "b0" is waiting for .*127\.0\.0\.1', timeout_s=30)
    wait_until(lambda: not job.kafka.has_open_transaction(job.output), "the broker to abort")
    proxy.reset()
    job.finish(process)
    assert "restarting" not in process.log


def test_an_idle_job_commits_nothing(job, proxy):
    process = job.start("-v", interval="20 ms")
    job.copy(process, 10)
    commits, checkpoints = proxy.end_txn_count, process.log.count("checkpoint")
    time.sleep(0.5)  # Nothing is to happen, so there is no condition to wait for.
    assert process.log.count("checkpoint") <= checkpoints + 3
    process.terminate()
    assert proxy.end_txn_count == commits


def generated(kafka, topic, count, options=None):
    return f"""
    CREATE TABLE a (id BIGINT, note STRING) WITH (
      'connector' = 'datagen', 'rows-per-second' = '1000000000', 'fields.note.length' = '200',
      'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '{count}');
    CREATE TABLE b (id BIGINT, note STRING) {kafka.table(topic, options)};
    INSERT INTO b SELECT * FROM a;"""


def test_a_burst_too_long_for_one_transaction_is_committed_in_several(proxied_kafka, weir, proxy):
    topic, count = proxied_kafka.topic("burst", 2), 60_000
    proxy.bytes_per_s = 4 * MIB  # So it takes over three seconds, all from one checkpoint.
    sql = generated(proxied_kafka, topic, count, {"properties.transaction.timeout.ms": 2000})
    weir.run(sql, "--memory", "32MiB", settings={"execution.checkpointing.interval": "1 h"})
    assert sorted(row["id"] for row in proxied_kafka.rows(topic)) == list(range(1, count + 1))
    assert proxy.end_txn_count >= 4


def peak_memory(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) << 10


@pytest.mark.soak
def test_a_slow_sink_slows_the_source_and_memory_stays_flat(proxied_kafka, weir, proxy):
    topic = proxied_kafka.topic("slow", 2)
    proxy.bytes_per_s = 8 * MIB
    process = weir.start(generated(proxied_kafka, topic, 10**9), "--memory", "64MiB")

    def await_rows(count):
        ends = proxied_kafka.end_offsets
        process.wait_until(lambda: sum(ends(topic, committed=True).values()) > count, "output")

    await_rows(100_000)
    before = peak_memory(process)
    await_rows(300_000)  # Another 45 MiB, while the source could have made gigabytes.
    assert peak_memory(process) - before < 16 * MIB or "libasan" in maps_of(process)
    proxy.bytes_per_s = 0
    process.terminate()
    assert int(re.search(r"this run read (\d+) rows", process.log)[1]) < 1_500_000


def maps_of(process):
    """A sanitizer keeps freed memory, which says nothing about the program."""
    return Path(f"/proc/{process.pid}/maps").read_text()


@pytest.mark.soak
def test_a_burst_of_windows_into_a_slow_sink_survives_a_kill_and_a_stop(proxied_kafka, weir, proxy):
    topic, count = proxied_kafka.topic("windows", 2), 1_000_000
    sql = f"""
    CREATE TABLE a (
      id BIGINT, t AS TO_TIMESTAMP_LTZ(0 * id, 3), WATERMARK FOR t AS t - INTERVAL '1' SECOND
    ) WITH ('connector' = 'datagen', 'rows-per-second' = '1000000000',
      'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '{count}');
    CREATE TABLE b (id BIGINT, n BIGINT, note STRING) {proxied_kafka.table(topic)};
    INSERT INTO b SELECT id, COUNT(*), '{"x" * 150}'
    FROM TABLE(TUMBLE(TABLE a, DESCRIPTOR(t), INTERVAL '1' HOUR))
    GROUP BY window_start, window_end, id;"""
    settings = {"execution.checkpointing.interval": "10 ms"}
    reader = proxied_kafka.reader(topic)
    proxy.bytes_per_s = 8 * MIB

    def start_and_await_a_commit():
        seen = len(reader.catch_up())
        process = weir.start(sql, "--memory", "64MiB", settings=settings)
        process.wait_until(lambda: reader.poll() and len(reader.records) > seen, "a commit")
        return process

    start_and_await_a_commit().kill()
    start_and_await_a_commit().terminate()
    assert len(reader.catch_up()) < count, "the stop waited for the whole burst"
    proxy.bytes_per_s = 0
    weir.run(sql, settings=settings)
    reader.catch_up()
    assert sorted((row["id"], row["n"]) for row in reader.rows) == [
        (id, 1) for id in range(1, count + 1)
    ]


def test_a_stop_is_heard_after_a_savepoint_has_given_up_on_the_broker(proxied_kafka, proxy, weir):
    sink = proxied_kafka.topic("out")
    sql = f"""
        CREATE TABLE a (id INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100');
        CREATE TABLE b (id INT) WITH ('connector' = 'kafka', 'topic' = '{sink}', 'format' = 'json',
          'properties.bootstrap.servers' = '127.0.0.1:{proxy.port}');
        INSERT INTO b SELECT id FROM a;"""
    job = weir.start(sql, settings={"weir.stop.timeout": "1 s"})
    proxied_kafka.reader(sink).wait_for(1)
    proxy.cut()
    job.wait_for_log("is waiting for")
    weir.spawn("savepoint", "create", weir.checkpoints, "never").wait(expect=1)
    job.terminate(expect=1, timeout_s=20)
    assert "could not stop cleanly" in job.log
