"""A partition holds event time back until there is proof that it has nothing more to read."""

import signal

import pytest

from harness import Record
from harness.tail import EVENTS, PRINT, at, count_by_minute, printed, wait_for_rows

IDLE_SOON = {"table.exec.source.idle-timeout": "300 ms"}


def test_a_partition_that_never_had_a_record_goes_idle(kafka, weir):
    topic = kafka.topic("in", 3)
    kafka.produce(topic, at(0, 1, 2, 61) + at(1, 3, 62))
    job = weir.start(count_by_minute(kafka.table(topic)), settings=IDLE_SOON, parallelism=2)
    wait_for_rows(job, 1)
    job.terminate()
    assert printed(job) == ["+I[1, 3]"]


@pytest.mark.soak
def test_without_a_timeout_the_log_names_the_quiet_partition(kafka, weir):
    topic = kafka.topic("in", 2)
    kafka.produce(topic, at(0, 1, 61))
    job = weir.start(count_by_minute(kafka.table(topic)), parallelism=2)
    job.wait_for_log(f'topic "{topic}" partition 1 .*table.exec.source.idle-timeout')
    job.terminate()
    assert printed(job) == []


def test_the_last_window_closes_when_traffic_stops(kafka, weir):
    topic = kafka.topic("in", 2)
    kafka.produce(topic, at(0, 1, 59) + at(1, 2))
    settings = IDLE_SOON | {"weir.watermark.advance-when-idle": "true"}
    job = weir.start(count_by_minute(kafka.table(topic)), settings=settings)
    wait_for_rows(job, 1)
    job.terminate()
    assert printed(job) == ["+I[1, 3]"]


def test_a_row_far_ahead_of_its_record_does_not_move_a_bounded_watermark(kafka, weir):
    """All of these times are long past, as in a replay."""
    topic = kafka.topic("in")
    kafka.produce(topic, [Record({"ms": ms}, timestamp_ms=1000) for ms in (1000, 7_200_000)])
    settings = {"weir.watermark.future-bound": "10 min"}
    job = weir.start(count_by_minute(kafka.table(topic)), settings=settings)
    job.wait_for_log("partition 0 offset 1 has an event time 7199 s in the future. It does not")
    kafka.produce(topic, at(0, 2, 61))
    wait_for_rows(job, 1)
    job.terminate()
    assert printed(job) == ["+I[1, 2]"]


def test_a_stray_row_makes_no_other_late_even_after_a_restart(kafka, weir):
    topic = kafka.topic("in")
    sql = count_by_minute(kafka.table(topic))
    kafka.produce(topic, at(0, 1, 100_000_000_000))
    job = weir.start(sql)
    job.wait_for_log("partition 0 offset 1 .* in the future. It does not move the watermark")
    job.terminate()

    kafka.produce(topic, at(0, 2, 61))
    job = weir.start(sql)
    wait_for_rows(job, 1)
    job.terminate()
    assert printed(job) == ["+I[1, 2]"]


def test_a_watermark_that_a_row_from_the_future_moved_can_be_reset(kafka, weir):
    topic = kafka.topic("in")
    sql = count_by_minute(kafka.table(topic))
    kafka.produce(topic, at(0, 1, 4_000_000_000))
    job = weir.start(sql, settings={"weir.watermark.future-bound": "36500 d"})
    wait_for_rows(job, 1)
    job.terminate()

    kafka.produce(topic, at(0, 121, 122, 181))
    job = weir.start(sql, "--reset-watermarks")
    wait_for_rows(job, 1)
    job.terminate()
    assert printed(job) == ["+I[121, 2]"]


def test_a_partition_behind_an_open_transaction_is_not_idle(kafka, weir):
    topic = kafka.topic("in", 2)
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions()
    producer.begin_transaction()
    kafka.produce(topic, at(1, 2, 3), producer=producer)
    kafka.produce(topic, at(0, 1, 61))
    job = weir.start(
        count_by_minute(kafka.table(topic)), settings={"table.exec.source.idle-timeout": "1 ms"}
    )
    job.wait_for_log("partition 1 holds back .* a transaction is open on it")
    producer.commit_transaction()  # Its marker is the last offset, and is never delivered.
    wait_for_rows(job, 1)
    job.terminate()
    assert printed(job) == ["+I[1, 3]"]


@pytest.mark.soak
def test_a_job_that_was_frozen_does_not_take_unread_partitions_for_idle(kafka, weir):
    topic = kafka.topic("in", 2)
    kafka.produce(topic, at(0, 0, 61) + at(1, 61))
    job = weir.start(
        count_by_minute(kafka.table(topic)), settings={"table.exec.source.idle-timeout": "1 s"}
    )
    wait_for_rows(job, 1)
    job.signal(signal.SIGSTOP)
    slow = kafka.producer({"linger.ms": 1200})
    slow.produce(topic, b'{"ms": 62000}', partition=1)
    slow.poll(30)  # Returns once the record has lingered past the timeout, and been written.
    kafka.produce(topic, at(0, 121) + at(1, *[63] * 5000, 121))
    job.signal(signal.SIGCONT)
    wait_for_rows(job, 2)
    job.terminate()
    assert printed(job) == ["+I[0, 1]", "+I[61, 5003]"]


@pytest.mark.soak
def test_a_replay_is_read_in_order_of_event_time(kafka, weir):
    """Partition 0 has eight times the records for the same span, so it needs more turns."""
    topic = kafka.topic("in", 2)
    kafka.produce(topic, at(0, *range(64_000)) + at(1, *range(0, 64_000, 8)))
    options = {"scan.bounded.mode": "latest-offset", "properties.max.partition.fetch.bytes": 20_000}
    sql = f"""
        CREATE TABLE a ({EVENTS}) {kafka.table(topic, options)};
        CREATE TABLE b (s BIGINT) {PRINT};
        INSERT INTO b SELECT ms / 1000 FROM a;"""
    seconds = [int(row[3:-1]) for row in printed(weir.run(sql, parallelism=1))]
    assert len(seconds) == 72_000
    highest = lead = 0
    for second in seconds:
        highest = max(highest, second)
        lead = max(lead, highest - second)
    assert lead <= 2 * 8 * 1024  # Two batches of the sparse partition.


def test_an_aligned_backlog_drains_after_a_restart_with_no_new_input(kafka, weir):
    done, behind = kafka.topic("done"), kafka.topic("behind")
    aligned = {"scan.watermark.alignment.group": "g", "scan.watermark.alignment.max-drift": "1 s"}
    sql = f"""
        CREATE TABLE a ({EVENTS}) {kafka.table(done, aligned)};
        CREATE TABLE b ({EVENTS}) {kafka.table(behind, aligned)};
        CREATE TABLE c (ms BIGINT) {PRINT};
        INSERT INTO c SELECT ms FROM a UNION ALL SELECT ms FROM b;"""
    kafka.produce(done, at(0, 1))
    kafka.produce(behind, at(0, 1))
    job = weir.start(sql)
    wait_for_rows(job, 2)
    job.terminate()

    kafka.produce(behind, at(0, *range(2, 3002)))
    job = weir.start(sql)
    wait_for_rows(job, 3000)
    job.terminate()
    assert len(printed(job)) == 3000
