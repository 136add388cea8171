"""Brokers die under a job, which waits for them and never restarts."""

import socket
import time

import pytest

from harness.copying import CopyJob

SHORT_TIMEOUT = {"properties.transaction.timeout.ms": 4000}


def kill_broker_in_a_transaction(job, process, *nodes):
    def open_transaction():
        job.send(50)
        return job.kafka.has_open_transaction(job.output)

    process.wait_until(open_transaction, "a transaction")
    job.kafka.cluster.kill(*nodes)


@pytest.mark.soak
def test_an_outage_longer_than_the_timeout_is_waited_for(private_kafka, weir):
    job = CopyJob(private_kafka(), weir, SHORT_TIMEOUT)
    process = job.start(interval="1 s")
    job.copy(process, 10)
    kill_broker_in_a_transaction(job, process)
    died = time.monotonic()
    process.wait_for_log(r'sink "b0" is waiting for .*127\.0\.0\.1', timeout_s=15)
    time.sleep(max(0, died + 5 - time.monotonic()))
    job.kafka.cluster.start()
    ready = time.monotonic()
    job.copy(process, 1)
    print(f"committed again {time.monotonic() - ready:.1f} s after the broker was ready")
    assert "restarting" not in process.log

    # A stop cannot commit what it owes, and says so. The next run does.
    kill_broker_in_a_transaction(job, process)
    process.terminate(expect=None, timeout_s=20)
    job.kafka.cluster.start()
    job.finish(job.start())


@pytest.mark.soak
def test_commits_resume_within_five_seconds_of_the_broker(private_kafka, weir):
    job = CopyJob(private_kafka(), weir, SHORT_TIMEOUT)
    process = job.start(interval="1 s")
    for outage_s in (1, 8, 40):
        job.copy(process, 10)
        kill_broker_in_a_transaction(job, process)
        time.sleep(outage_s)
        job.kafka.cluster.start()
        ready = time.monotonic()
        job.copy(process, 1)
        pause_s = time.monotonic() - ready
        print(f"down for {outage_s} s; committed again {pause_s:.1f} s after it was ready")
        assert pause_s < 5
    job.finish(process)
    assert "restarting" not in process.log


def test_a_job_that_cannot_reach_its_sink_says_so_and_stops_promptly(weir):
    with socket.socket() as closed:  # Bound but not listening, so nobody else can take the port.
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        process = weir.start(f"""
        CREATE TABLE a (id BIGINT) WITH ('connector' = 'datagen');
        CREATE TABLE b (id BIGINT) WITH ('connector' = 'kafka', 'topic' = 'b', 'format' = 'json',
          'properties.bootstrap.servers' = '{address}');
        INSERT INTO b SELECT id FROM a;""")
        process.wait_for_log(f'sink "b" is waiting for .*{address}', timeout_s=15)
        process.terminate(timeout_s=5)


@pytest.mark.soak
def test_losing_any_of_three_brokers_costs_only_a_pause(private_kafka, weir):
    """Each is killed in turn, and so the coordinator and every leader are."""
    job = CopyJob(private_kafka(nodes=3), weir)
    process = job.start(interval="1 s")
    for node in job.kafka.cluster.nodes:
        job.copy(process, 100)
        kill_broker_in_a_transaction(job, process, node)
        died = time.monotonic()
        job.copy(process, 100)
        print(f"node {node} killed; committed again after {time.monotonic() - died:.1f} s")
        job.kafka.cluster.start(node)
        process.wait_until(lambda: in_sync(job.kafka), "the replicas to catch up")
    job.finish(process)
    assert "restarting" not in process.log


def in_sync(kafka):
    topics = kafka.admin.list_topics(timeout=60).topics.values()
    return all(len(p.isrs) == 3 for topic in topics for p in topic.partitions.values())


@pytest.mark.soak
def test_two_sinks_on_two_clusters_each_stay_exact(kafka, private_kafka, weir):
    other = private_kafka()
    job = CopyJob(kafka, weir, SHORT_TIMEOUT, second_sink=other)
    process = job.start()
    job.copy(process, 100)
    other.cluster.kill()
    job.send(1000)
    job.readers[0].wait_for(1100)  # One sink goes on while the other's outbox has room.
    process.kill()
    other.cluster.start()
    job.finish(job.start(parallelism=3))
