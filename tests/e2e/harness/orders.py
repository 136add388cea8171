"""Orders that keep changing, jobs over them that differ by an edit, and what each must write."""

import random
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from harness.topics import Kafka, Record
from harness.weir import WeirProcess
from harness.workload import SEED

PARTITIONS = 4
CUSTOMERS = 300
UPSERTS = {
    "connector": "upsert-kafka",
    "scan.startup.mode": None,
    "format": None,
    "key.format": "json",
    "value.format": "json",
}

Row = dict[str, Any]

JOB = """
CREATE TABLE orders (id INT, customer INT, amount INT, PRIMARY KEY (id) NOT ENFORCED) {orders};
CREATE TABLE changes (serial BIGINT) {changes};
CREATE TABLE totals (k INT, total BIGINT, PRIMARY KEY (k) NOT ENFORCED) {totals};
CREATE TABLE copies (serial BIGINT) {copies};

EXECUTE STATEMENT SET
BEGIN
  INSERT INTO totals {query};
  INSERT INTO copies SELECT serial FROM changes;
END;
"""


@dataclass(frozen=True)
class Version:
    """A query over the orders, and the same in Python."""

    query: str
    key: Callable[[Row], int] = lambda order: order["customer"]
    keeps: Callable[[Row], bool] = lambda _order: True
    total: Callable[[list[int]], int] = sum


class Orders:
    """Feeds a keyed topic and an append-only one, and follows the job's two sinks."""

    def __init__(self, kafka: Kafka, ids: int = 5000) -> None:
        self.kafka = kafka
        self.ids = ids
        self.topics = {
            name: kafka.topic(name, PARTITIONS)
            for name in ("orders", "changes", "totals", "copies")
        }
        self.random = random.Random(SEED)
        self.orders: dict[int, Row] = {}
        self.sent = 0
        self.totals: dict[int, int] = {}
        self.copied: set[int] = set()
        self._totals = kafka.reader(self.topics["totals"])
        self._copies = kafka.reader(self.topics["copies"])

    def sql(self, version: Version) -> str:
        tables = {
            name: self.kafka.table(topic, UPSERTS if name in {"orders", "totals"} else None)
            for name, topic in self.topics.items()
        }
        return JOB.format(query=version.query, **tables)

    def change(self) -> Record:
        id = self.random.randrange(self.ids)
        self.orders.pop(id, None)
        if self.random.random() < 0.9:
            customer, amount = self.random.randrange(CUSTOMERS), self.random.randrange(1000)
            self.orders[id] = {"id": id, "customer": customer, "amount": amount}
        return Record(self.orders.get(id), {"id": id})

    def send(self, count: int) -> None:
        """That many changes of orders, and one numbered row."""
        self.kafka.produce(self.topics["orders"], [self.change() for _ in range(count)])
        self.kafka.produce(self.topics["changes"], [{"serial": self.sent}])
        self.sent += 1

    @contextmanager
    def flowing(self) -> Iterator[None]:
        stop = threading.Event()

        def feed() -> None:
            while not stop.wait(0.02):
                self.send(100)

        with ThreadPoolExecutor(1) as pool:
            feeder = pool.submit(feed)
            try:
                yield
            finally:
                stop.set()
            feeder.result()

    def follow(self) -> int:
        """Takes in what has been committed, and returns how many numbered rows that makes."""
        for record in self._totals.poll(0):
            key = Record(record.key).row["k"]
            self.totals.pop(key, None)
            if record.value is not None:
                self.totals[key] = record.row["total"]
        for record in self._copies.poll():
            assert record.row["serial"] not in self.copied, f"{record.row} was committed twice"
            self.copied.add(record.row["serial"])
        self._totals.records.clear()
        self._copies.records.clear()
        return len(self.copied)

    def await_progress(self, job: WeirProcess) -> None:
        """Waits for the commit of a row that is not sent yet."""
        sent = self.sent + 1
        job.wait_until(lambda: self.follow() > sent, "a new commit", timeout_s=120)

    def answer(self, version: Version) -> dict[int, int]:
        amounts = defaultdict(list)
        for order in filter(version.keeps, self.orders.values()):
            amounts[version.key(order)].append(order["amount"])
        return {key: version.total(values) for key, values in amounts.items()}

    def await_answer(self, job: WeirProcess, version: Version) -> None:
        """Waits until both sinks are exact, for input that has ceased to change."""
        answer = self.answer(version)
        job.wait_until(
            lambda: self.follow() == self.sent and self.totals == answer, "the exact answer"
        )
