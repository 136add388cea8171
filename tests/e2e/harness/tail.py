"""Jobs that print what they read, for tests of sources that need no Kafka sink."""

import re
from contextlib import closing

from confluent_kafka import TopicPartition

from harness.topics import Kafka, Record
from harness.weir import Weir, WeirProcess

PRINT = "WITH ('connector' = 'print')"
EVENTS = "ms BIGINT, t AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR t AS t"


def print_job(table: str, columns: str = "id INT") -> str:
    """Prints every row of the table with this WITH clause."""
    return f"""
        CREATE TABLE source ({columns}) {table};
        CREATE TABLE printed ({columns}) {PRINT};
        INSERT INTO printed SELECT * FROM source;"""


def printed(job: WeirProcess) -> list[str]:
    """Each row so far, as `+I[1, a]`, without the subtask that printed it."""
    return re.findall(r"[+-][IUD]\[.*\]$", job.stdout, re.MULTILINE)


def printed_ids(job: WeirProcess) -> list[int]:
    """The first column of each row so far, sorted."""
    return sorted(int(re.split(r"[,\]]", row[3:])[0]) for row in printed(job))


def wait_for_rows(job: WeirProcess, count: int) -> None:
    job.wait_until(lambda: len(printed(job)) >= count, f"{count} printed rows")


def ids(first: int, end: int) -> list[dict[str, int]]:
    return [{"id": i} for i in range(first, end)]


def read_and_stop(
    weir: Weir, sql: str, count: int, *flags: str, parallelism: int | None = None
) -> WeirProcess:
    job = weir.start(sql, *flags, parallelism=parallelism)
    wait_for_rows(job, count)
    job.terminate()
    return job


def group_offset(kafka: Kafka, group: str, topic: str) -> int:
    """Of partition 0; negative if there is none."""
    with closing(kafka.consumer({"group.id": group})) as consumer:
        return consumer.committed([TopicPartition(topic, 0)], timeout=30)[0].offset


def count_by_minute(table: str) -> str:
    """Prints each window's first time, in seconds, and its count."""
    return f"""
        CREATE TABLE a ({EVENTS}) {table};
        CREATE TABLE counts (first_s BIGINT, n BIGINT) {PRINT};
        INSERT INTO counts SELECT MIN(ms) / 1000, COUNT(*)
        FROM TABLE(TUMBLE(TABLE a, DESCRIPTOR(t), INTERVAL '1' MINUTE))
        GROUP BY window_start, window_end;"""


def at(partition: int, *seconds: int) -> list[Record]:
    """Events for such a job."""
    return [Record({"ms": 1000 * s}, partition=partition) for s in seconds]
