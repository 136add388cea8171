"""A job that copies numbered rows from one topic to others, for tests of what its sinks commit."""

from collections.abc import Mapping
from typing import Any

from harness.topics import Kafka
from harness.weir import Weir, WeirProcess


class CopyJob:
    def __init__(
        self,
        kafka: Kafka,
        weir: Weir,
        options: Mapping[str, object] | None = None,
        *,
        second_sink: Kafka | None = None,
    ) -> None:
        """`options` are the sinks'. A second sink gets the same rows, in the given cluster."""
        self.kafka, self.weir = kafka, weir
        self.input, self.output = kafka.topic("in", 4), kafka.topic("out", 3)
        self.sinks = [(kafka, self.output)]
        if second_sink:
            self.sinks.append((second_sink, second_sink.topic("also", 2)))
        self.readers = [cluster.reader(topic) for cluster, topic in self.sinks]
        self.sent = 0
        self.sql = f"CREATE TABLE a (id BIGINT) {kafka.table(self.input)};\n"
        inserts = ""
        for n, (cluster, topic) in enumerate(self.sinks):
            self.sql += f"CREATE TABLE b{n} (id BIGINT) {cluster.table(topic, options)};\n"
            inserts += f"INSERT INTO b{n} SELECT id FROM a;\n"
        self.sql += f"EXECUTE STATEMENT SET BEGIN\n{inserts}END;\n"

    def start(self, *flags: object, interval: str = "100 ms", **more: Any) -> WeirProcess:
        settings = {"execution.checkpointing.interval": interval, **more.pop("settings", {})}
        return self.weir.start(self.sql, *flags, settings=settings, **more)

    def send(self, count: int) -> None:
        self.kafka.produce(self.input, ({"id": self.sent + n} for n in range(count)))
        self.sent += count

    def copy(self, process: WeirProcess, count: int = 0) -> None:
        """Sends more rows, and waits until every row so far is committed in every sink."""
        self.send(count)

        def all_there() -> bool:
            for reader in self.readers:
                reader.poll()
            return all(len({row["id"] for row in r.rows}) == self.sent for r in self.readers)

        process.wait_until(all_there, f"{self.sent} rows to be committed")

    def await_open_transaction(self, process: WeirProcess) -> None:
        process.wait_until(lambda: self.kafka.has_open_transaction(self.output), "a transaction")

    def finish(self, process: WeirProcess) -> None:
        """Stops the job once it has caught up, and checks that each sink has each row once."""
        self.copy(process, 10)
        process.terminate()
        for reader, (cluster, topic) in zip(self.readers, self.sinks, strict=True):
            reader.catch_up()
            assert sorted(row["id"] for row in reader.rows) == list(range(self.sent))
            assert not cluster.has_open_transaction(topic)
