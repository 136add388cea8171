"""A job with a pass-through sink and a window sink, and a steady feed whose output is known."""

import os
import random
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta

from harness.topics import Kafka, Record, assert_same_rows
from harness.weir import WeirProcess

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

    def __init__(self, kafka: Kafka, rows_per_s: int) -> None:
        self.kafka = kafka
        self.rows_per_s = rows_per_s
        self.topics = {
            name: kafka.topic(name, PARTITIONS) for name in ("payments", "copies", "totals")
        }
        self.sql = JOB.format(**{name: kafka.table(topic) for name, topic in self.topics.items()})
        self.random = random.Random(SEED)
        self.amounts: list[int] = []  # By id.
        self.windows: dict[tuple[int, int], list[int]] = defaultdict(lambda: [0, 0])
        self.copies = kafka.reader(self.topics["copies"])
        self.totals = kafka.reader(self.topics["totals"])
        self.copied: set[int] = set()

    def payment(self, time_ms: int) -> Record:
        id, account = len(self.amounts), self.random.randrange(ACCOUNTS)
        self.amounts.append(amount := self.random.randrange(1000))
        paid_at = (START + timedelta(milliseconds=time_ms)).isoformat(" ", "milliseconds")
        row = {"id": id, "account": account, "amount": amount, "paid_at": paid_at}
        return Record(row, partition=id % PARTITIONS)

    def send(self, count: int) -> None:
        records = []
        for _ in range(count):
            time_ms = len(self.amounts) + self.random.randrange(DISORDER_MS)
            records.append(record := self.payment(time_ms))
            window = self.windows[time_ms // 2000 * 2, record.value["account"]]
            window[0] += 1
            window[1] += record.value["amount"]
        self.kafka.produce(self.topics["payments"], records)

    @contextmanager
    def flowing(self) -> Iterator[None]:
        stop = threading.Event()

        def feed() -> None:
            last_s = time.monotonic()
            while not stop.wait(0.02):  # Paced by the clock, so a busy machine gets the same load.
                now_s = time.monotonic()
                self.send(int(self.rows_per_s * min(now_s - last_s, 1)))
                last_s = now_s

        with ThreadPoolExecutor(1) as pool:
            feeder = pool.submit(feed)
            try:
                yield
            finally:
                stop.set()
            feeder.result()

    def close_windows(self) -> None:
        """One much later row in each partition. Its own window stays open."""
        time_ms = len(self.amounts) + 60_000
        self.kafka.produce(
            self.topics["payments"], [self.payment(time_ms) for _ in range(PARTITIONS)]
        )

    def follow(self) -> int:
        """Checks the copies as they come, since a long run has too many to keep."""
        self.totals.poll(0)
        self.copies.poll()
        for row in self.copies.rows:
            assert row["id"] not in self.copied, f"{row} was committed twice"
            assert row["amount"] == self.amounts[row["id"]]
            self.copied.add(row["id"])
        self.copies.records.clear()
        return len(self.copied)

    def await_progress(self, job: WeirProcess) -> None:
        """Waits for the commit of a row that is not sent yet, which only this run can make."""
        sent = len(self.amounts)
        job.wait_until(lambda: self.follow() > sent, "a new commit", timeout_s=120)

    def finish(self, job: WeirProcess) -> None:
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
