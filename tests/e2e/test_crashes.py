"""A job under load is killed at random moments, and each row must still be committed once.

$WEIR_SEED chooses the data and the moments. Thread timing varies, so a seed replays only roughly.
"""

import os
import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta

import pytest

from harness import Record, assert_same_rows

SEED = int(os.environ.get("WEIR_SEED", "1"))
PARTITIONS = 4
ACCOUNTS = 50
START = datetime(2026, 1, 1)
DISORDER_MS = 400  # Less than the watermark's delay, so no row is late.

JOB = """
CREATE TABLE payments (
  id BIGINT, account INT, amount BIGINT, paid_at TIMESTAMP(3),
  WATERMARK FOR paid_at AS paid_at - INTERVAL '1' SECOND
) {payments};
CREATE TABLE copies (id BIGINT, amount BIGINT) {copies};
CREATE TABLE totals (window_start TIMESTAMP(3), account INT, n BIGINT, total BIGINT) {totals};

EXECUTE STATEMENT SET
BEGIN
  INSERT INTO copies SELECT id, amount FROM payments;
  INSERT INTO totals
  SELECT window_start, account, COUNT(*), SUM(amount)
  FROM TABLE(TUMBLE(TABLE payments, DESCRIPTOR(paid_at), INTERVAL '2' SECOND))
  GROUP BY window_start, window_end, account;
END;
"""


class Workload:
    """Feeds the job, works out what it must write, and follows what it commits."""

    def __init__(self, kafka, rows_per_s):
        self.kafka = kafka
        self.rows_per_s = rows_per_s
        self.topics = {
            name: kafka.topic(name, PARTITIONS) for name in ("payments", "copies", "totals")
        }
        self.sql = JOB.format(**{name: kafka.table(topic) for name, topic in self.topics.items()})
        self.random = random.Random(SEED)
        self.amounts = []  # By id.
        self.windows = defaultdict(lambda: [0, 0])
        self.copies = kafka.reader(self.topics["copies"])
        self.totals = kafka.reader(self.topics["totals"])
        self.copied = set()

    def payment(self, time_ms):
        id, account = len(self.amounts), self.random.randrange(ACCOUNTS)
        self.amounts.append(amount := self.random.randrange(1000))
        paid_at = (START + timedelta(milliseconds=time_ms)).isoformat(" ", "milliseconds")
        row = {"id": id, "account": account, "amount": amount, "paid_at": paid_at}
        return Record(row, partition=id % PARTITIONS)

    def send(self, count):
        records = []
        for _ in range(count):
            time_ms = len(self.amounts) + self.random.randrange(DISORDER_MS)
            records.append(record := self.payment(time_ms))
            window = self.windows[time_ms // 2000 * 2, record.value["account"]]
            window[0] += 1
            window[1] += record.value["amount"]
        self.kafka.produce(self.topics["payments"], records)

    @contextmanager
    def flowing(self):
        stop = threading.Event()

        def feed():
            while not stop.wait(0.02):
                self.send(self.rows_per_s // 50)

        with ThreadPoolExecutor(1) as pool:
            feeder = pool.submit(feed)
            try:
                yield
            finally:
                stop.set()
            feeder.result()

    def close_windows(self):
        """One much later row in each partition. Its own window stays open."""
        time_ms = len(self.amounts) + 60_000
        self.kafka.produce(
            self.topics["payments"], [self.payment(time_ms) for _ in range(PARTITIONS)]
        )

    def follow(self):
        """Checks the copies as they come, since a long run has too many to keep."""
        self.totals.poll(0)
        self.copies.poll()
        for row in self.copies.rows:
            assert row["id"] not in self.copied, f"{row} was committed twice"
            assert row["amount"] == self.amounts[row["id"]]
            self.copied.add(row["id"])
        self.copies.records.clear()
        return len(self.copied)

    def await_progress(self, job):
        """Waits for the commit of a row that is not sent yet, which only this run can make."""
        sent = len(self.amounts)
        job.wait_until(lambda: self.follow() > sent, "a new commit", timeout_s=120)

    def finish(self, job):
        self.close_windows()
        job.wait_until(
            lambda: (
                self.follow() == len(self.amounts) and len(self.totals.records) >= len(self.windows)
            ),
            "the last rows",
            timeout_s=120,
        )
        job.terminate()

        self.copies.catch_up()
        self.totals.catch_up()
        assert self.follow() == len(self.amounts)
        expected = [
            {
                "window_start": str(START + timedelta(seconds=s)),
                "account": account,
                "n": n,
                "total": total,
            }
            for (s, account), (n, total) in self.windows.items()
        ]
        assert_same_rows(self.totals.rows, expected)
        assert not any(map(self.kafka.has_open_transaction, self.topics.values()))


def await_random_moment(chance, workload, job):
    """Mostly while the job is committing, but often while it is starting or recovering."""
    if chance.random() < 0.35:
        time.sleep(chance.uniform(0, 1.2) * chance.random())
    else:
        workload.await_progress(job)
        time.sleep(chance.uniform(0, 0.3))


def test_twenty_kills_lose_and_repeat_nothing(kafka, weir):
    chance = random.Random(SEED)
    workload = Workload(kafka, rows_per_s=3000)
    with workload.flowing():
        for _ in range(20):
            job = weir.start(workload.sql, parallelism=2)
            await_random_moment(chance, workload, job)
            job.kill()
    workload.finish(weir.start(workload.sql, parallelism=2))


@pytest.mark.soak
def test_kills_of_job_and_broker_lose_and_repeat_nothing(private_kafka, weir):
    chance = random.Random(SEED)
    kafka = private_kafka()
    workload = Workload(kafka, rows_per_s=5000)
    kills = Counter()
    job = weir.start(workload.sql, parallelism=2)
    with workload.flowing():
        for _ in range(int(os.environ.get("WEIR_SOAK_KILLS", "200"))):
            await_random_moment(chance, workload, job)
            victim = chance.choices(["job", "broker", "both"], [16, 3, 1])[0]
            if victim != "job":
                kafka.cluster.kill()
            if victim != "broker":
                job.kill()
                job = weir.start(workload.sql, parallelism=chance.randint(1, 4))
            kafka.cluster.start()
            kills[victim] += 1
            if kills.total() % 10 == 0:
                print(f"kills: {dict(kills)}; rows committed: {len(workload.copied):,}", flush=True)
    workload.finish(job)
    print(f"{len(workload.amounts):,} rows and {len(workload.windows):,} totals, each exactly once")
