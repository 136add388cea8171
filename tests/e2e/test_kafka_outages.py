"""The Kafka source while brokers die. Nothing is replicated, so what a broker has goes with it."""

import os
import signal
from contextlib import closing

import pytest

from harness import Kafka
from harness.tail import (
    at,
    count_by_minute,
    group_offset,
    ids,
    print_job,
    printed,
    printed_ids,
    read_and_stop,
    wait_for_rows,
)
from weirdev.kafka import temporary_cluster

pytestmark = pytest.mark.soak

UNREPLICATED = {
    "default.replication.factor": 1,
    "offsets.topic.replication.factor": 1,
    "min.insync.replicas": 1,
}


@pytest.fixture(scope="module")
def three_brokers():
    with temporary_cluster(nodes=3, properties=UNREPLICATED) as cluster:
        yield cluster


@pytest.fixture
def fragile(three_brokers):
    three_brokers.start()
    with closing(Kafka(three_brokers)) as client:
        yield client


def test_offsets_from_another_cluster_are_refused(kafka, fragile, weir):
    topic = kafka.topic("in")
    kafka.produce(topic, ids(0, 2))
    read_and_stop(weir, print_job(kafka.table(topic)), 2)
    fragile.produce(fragile.create_topic(topic), ids(2, 5))
    assert "but this is cluster" in weir.run(print_job(fragile.table(topic)), expect=1).log


def segment_of(kafka, topic):
    leader = kafka.cluster.nodes[kafka.leaders(topic)[0]]
    return leader.id, leader.folder / f"data/{topic}-0/{0:020}.log"


def test_a_record_damaged_on_the_brokers_disk_is_not_read(fragile, weir):
    topic = fragile.topic("in")
    fragile.produce(topic, [{"id": 11111}])
    _, segment = segment_of(fragile, topic)
    with segment.open("r+b") as log:
        log.seek(log.read().index(b"11111"))
        log.write(b"2")
    job = weir.run(print_job(fragile.table(topic)), expect=1)
    assert f'cannot read topic "{topic}" partition 0 at offset 0' in job.log
    assert printed(job) == []


def test_a_log_that_was_cut_back_is_noticed_although_it_has_grown_again(fragile, weir):
    topic = fragile.topic("in")
    sql = print_job(fragile.table(topic))
    leader, segment = segment_of(fragile, topic)
    fragile.produce(topic, ids(0, 2))
    synced_bytes = segment.stat().st_size
    fragile.produce(topic, ids(2, 5))
    read_and_stop(weir, sql, 5)
    fragile.cluster.kill(leader)
    os.truncate(segment, synced_bytes)  # As a power cut would.
    fragile.cluster.start(leader)
    fragile.produce(topic, ids(10, 16), producer=fragile.producer())

    job = weir.run(sql, expect=1)
    assert "was read up to offset 5, but its log was cut back to 2" in job.log
    assert printed(job) == []
    assert printed_ids(read_and_stop(weir, sql, 6, "--accept-gaps")) == list(range(10, 16))


def test_a_partition_whose_leader_is_dead_is_not_idle(fragile, weir):
    topic = fragile.topic("in", 3)
    sql = count_by_minute(fragile.table(topic))
    settings = {"table.exec.source.idle-timeout": "1 ms"}
    fragile.produce(topic, at(0, 0, 61) + at(1, 61) + at(2, 61))
    job = weir.start(sql, settings=settings)
    wait_for_rows(job, 1)
    job.terminate()

    fragile.produce(topic, at(0, 121) + at(1, 62, 63) + at(2, 121))
    leader = fragile.leaders(topic)[1]
    fragile.cluster.kill(leader)
    job = weir.start(sql, settings=settings)
    job.wait_for_log("partition 1 holds back .* its leader cannot be reached")
    job.wait_for_log("is waiting for")
    fragile.cluster.start(leader)
    wait_for_rows(job, 1)
    job.terminate()
    assert printed(job) == ["+I[61, 5]"]


def test_the_job_reads_and_stops_without_the_groups_coordinator(fragile, weir):
    topic = fragile.topic("in", 3)
    sql = print_job(fragile.table(topic, {"properties.group.id": "g"}))
    fragile.produce(topic, ids(0, 2), partition=0)
    job = weir.start(sql)
    job.wait_until(lambda: group_offset(fragile, "g", topic) == 2, "the group's offset")
    coordinator = fragile.leaders("__consumer_offsets")[0]
    alive = next(p for p, leader in fragile.leaders(topic).items() if leader != coordinator)

    fragile.cluster.nodes[coordinator].signal(signal.SIGSTOP)  # It hangs, and then it dies.
    fragile.produce(topic, ids(2, 4), partition=alive)
    wait_for_rows(job, 4)
    job.wait_for_log('the offsets of group "g" lag behind')
    fragile.cluster.kill(coordinator)
    job.terminate(timeout_s=20)
    assert printed_ids(job) == [0, 1, 2, 3]

    job = weir.start(sql)
    fragile.produce(topic, ids(4, 6), partition=alive)
    wait_for_rows(job, 2)
    job.wait_for_log('the offsets of group "g" lag behind')
    fragile.cluster.start(coordinator)
    job.wait_for_log("up to date again")
    job.terminate()
    assert printed_ids(job) == [4, 5]
