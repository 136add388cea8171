"""Each diagnosis, provoked on real Kafka. Those that take time to show run side by side."""

import itertools
from contextlib import ExitStack, closing
from signal import SIGCONT, SIGSTOP

import pytest

from harness import Kafka, Record, Weir
from harness.registry import Registry
from harness.status import ask, await_diagnosis, await_status, codes, operator
from harness.tail import EVENTS, PRINT, at, count_by_minute, ids, print_job, wait_for_rows
from weirdev.process import LOOPBACK, free_ports

BLACKHOLE = "WITH ('connector' = 'blackhole')"


def open_transaction(kafka, topic, records):
    producer = kafka.producer({"transactional.id": topic, "transaction.timeout.ms": 600_000})
    producer.init_transactions()
    producer.begin_transaction()
    kafka.produce(topic, records, producer=producer)
    return producer


class Ward:
    """Jobs that each have one thing wrong with them. A `case_` method starts one."""

    def __init__(self, kafka, stack):
        self.kafka, self.stack, self.producers = kafka, stack, []

    def filled(self, records, partitions=1, options=None):
        topic = self.kafka.topic("in", partitions)
        self.kafka.produce(topic, records)
        return self.kafka.table(topic, options)

    def case_empty(self, weir):
        return weir.start(count_by_minute(self.filled(at(0, 1, 61) + at(1, 2, 62), 3)))

    def case_idle(self, weir):
        sql = count_by_minute(self.filled(at(0, 1) + at(1, 600), 2))
        return weir.start(sql, parallelism=2, settings={"table.exec.source.idle-timeout": "1 ms"})

    def case_transaction(self, weir):
        topic = self.kafka.topic("in", 2)
        self.producers.append(open_transaction(self.kafka, topic, at(1, 2, 3)))
        self.kafka.produce(topic, at(0, 1, 61))
        settings = {"table.exec.source.idle-timeout": "1 ms"}
        return weir.start(count_by_minute(self.kafka.table(topic)), settings=settings)

    def case_window(self, weir):
        return weir.start(count_by_minute(self.filled(at(0, 1, 2, 42))))

    def case_filter(self, weir):
        return weir.start(f"""
            CREATE TABLE a (id INT, country STRING) {self.filled(ids(0, 200))};
            CREATE TABLE b (id INT) {PRINT};
            INSERT INTO b SELECT id FROM a WHERE country = 'NZ';""")

    def case_join(self, weir):
        return weir.start(f"""
            CREATE TABLE a (id INT) {self.filled(ids(0, 100))};
            CREATE TABLE b (id INT) {self.filled(ids(100, 200))};
            CREATE TABLE c (id INT) {PRINT};
            INSERT INTO c SELECT a.id FROM a JOIN b ON a.id = b.id;""")

    def window_join(self, weir, left, right):
        windows = "(SELECT * FROM TABLE(TUMBLE(TABLE {}, DESCRIPTOR(t), INTERVAL '1' MINUTE)))"
        return weir.start(f"""
            CREATE TABLE a (id INT, {EVENTS}) {self.filled(left)};
            CREATE TABLE b (id INT, {EVENTS}) {self.filled(right)};
            CREATE TABLE c (id INT) {BLACKHOLE};
            INSERT INTO c SELECT l.id FROM {windows.format("a")} l JOIN {windows.format("b")} r
            ON l.id = r.id AND l.window_start = r.window_start AND l.window_end = r.window_end;""")

    def case_waiting_join(self, weir):
        rows = [{"id": 1, "ms": ms} for ms in range(100)]
        return self.window_join(weir, rows, rows)

    def case_fired_join(self, weir):
        sides = [[{"id": key, "ms": 1000 * s} for s in range(100)] for key in (1, 2)]
        return self.window_join(weir, *sides)

    def case_clock(self, weir):
        return weir.start(f"""
            CREATE TABLE a (id INT, now AS PROCTIME()) {self.filled(ids(0, 3))};
            CREATE TABLE b (n BIGINT) {PRINT};
            INSERT INTO b SELECT COUNT(*) FROM a GROUP BY SESSION(now, INTERVAL '1' DAY);""")

    def case_nulled(self, weir):
        options = {"json.ignore-parse-errors": "true"}
        return weir.start(print_job(self.filled([{"id": 1}, {"id": "one"}], 1, options)))

    def case_unmatched(self, weir):
        delete = {"op": "d", "before": {"id": 1}, "after": None}
        return weir.start(f"""
            CREATE TABLE a (id INT) {self.filled([delete], 1, {"format": "debezium-json"})};
            CREATE TABLE b (id INT) {BLACKHOLE};
            INSERT INTO b SELECT id FROM a ORDER BY id LIMIT 3;""")

    def case_interval(self, weir):
        sql = print_job(self.filled(ids(0, 3)))
        sql = sql.replace(PRINT, self.kafka.table(self.kafka.topic("out")))
        return weir.start(sql, settings={"execution.checkpointing.interval": "10 min"})

    def case_folder(self, weir):
        (folder := weir.folder / "in").mkdir()
        (folder / "a").write_text('{"ms": 1000}')
        return weir.start(
            count_by_minute(f"""WITH ('connector' = 'filesystem', 'path' = '{folder}',
                'format' = 'json', 'source.monitor-interval' = '1 s')""")
        )

    def case_pattern(self, weir):
        options = {"topic": None, "topic-pattern": "no-such-topic-.*"}
        return weir.start(print_job(self.kafka.table("any", options)))

    def case_unnest(self, weir):
        return weir.start(f"""
            CREATE TABLE a (items ARRAY<INT>) {self.filled(ids(0, 3))};
            CREATE TABLE b (item INT) {PRINT};
            INSERT INTO b SELECT item FROM a CROSS JOIN UNNEST(items) AS u (item);""")

    def case_quiet(self, weir):
        return weir.start(print_job(self.filled([])))

    def case_keyless(self, weir):
        options = {"connector": "upsert-kafka", "key.format": "json", "value.format": "json"}
        table = self.filled(ids(0, 7), 1, options | {"format": None, "scan.startup.mode": None})
        sql = print_job(table, "id INT, PRIMARY KEY (id) NOT ENFORCED")
        return weir.start(sql, settings={"weir.bad-records": "skip"})

    def case_bad(self, weir):
        records = [{"id": 1}, {"id": "one"}, {"id": "it's two"}, {"id": "3 x"}, "{oops"]
        return weir.start(print_job(self.filled(records)), settings={"weir.bad-records": "skip"})

    def case_retention(self, weir):
        topic = self.kafka.topic("in")
        self.kafka.produce(topic, ids(0, 50))
        self.producers.append(open_transaction(self.kafka, topic, ids(50, 200)))
        self.kafka.delete_records(topic, 0, 47)
        return weir.start(print_job(self.kafka.table(topic)))

    def case_broker(self, weir):
        nobody = {"properties.bootstrap.servers": f"{LOOPBACK}:{free_ports(1)[0]}"}
        return weir.start(print_job(self.kafka.table("any", nobody)))

    def case_registry(self, weir):
        registry = self.stack.enter_context(closing(Registry()))
        registry.outage = (503, "<html>Back soon</html>")
        options = {"format": "avro-confluent", "avro-confluent.url": registry.url}
        table = self.filled([b"\0\0\0\0\1\2"], 1, options)
        return weir.start(print_job(table), settings={"weir.bad-records": "skip"})


@pytest.fixture(scope="module")
def ward(shared_address, tmp_path_factory):
    with ExitStack() as stack:
        cases = Ward(stack.enter_context(closing(Kafka(shared_address))), stack)
        jobs = {}
        for name in [name[5:] for name in vars(Ward) if name.startswith("case_")]:
            weir = stack.enter_context(closing(Weir(tmp_path_factory.mktemp(name))))
            jobs[name] = weir, getattr(cases, f"case_{name}")(weir)
        yield jobs
        for producer in cases.producers:
            producer.abort_transaction()


def test_an_empty_partition_is_named_with_the_setting_that_would_help(ward):
    weir, job = ward["empty"]
    found = await_diagnosis(weir, job, "partition_empty")
    assert "partition 2 holds back the watermark: it is empty" in found["message"]
    assert "'table.exec.source.idle-timeout'" in found["advice"]
    partitions = {
        p["number"]: (p["offset"], p["lag"], p["watermark_ms"]) for p in ask(weir)["partitions"]
    }
    assert partitions == {0: (2, 0, 61_000), 1: (2, 0, 62_000), 2: (0, 0, None)}

    job.wait_for_log("no output for a while")
    logged_ms = ask(weir)["time_ms"]
    await_status(weir, job, lambda status: status["time_ms"] > logged_ms + 2000)
    assert job.log.count("no output for a while") == 1
    assert f"{found['message']} {found['advice']}" in job.log


def test_the_jobs_watermark_is_the_one_that_its_windows_see(ward):
    await_status(*ward["idle"], lambda s: s["watermark_ms"] == 600_000)
    assert await_status(*ward["empty"], lambda s: s["rows_read"] == 4)["watermark_ms"] is None


def test_an_open_transaction_is_named_and_is_not_idleness(ward):
    found = await_diagnosis(*ward["transaction"], "partition_transaction", "holds back")
    assert "partition 1 holds back the watermark: a transaction is open" in found["message"]


def test_an_open_window_is_shown_beside_the_watermark(ward):
    found = await_diagnosis(*ward["window"], "window_open")
    assert found["severity"] == "info"
    assert (
        "closes at 1970-01-01 00:01:00, and the watermark is at 1970-01-01 00:00:42"
        in found["message"]
    )
    assert "advance-when-idle" in found["advice"]


def test_a_filter_that_passes_nothing_is_quoted(ward):
    found = await_diagnosis(*ward["filter"], "filter_passes_nothing", "No row, of 200 so far")
    assert "'NZ'" in found["message"]
    op = operator(ask(ward["filter"][0]), "filter")
    assert (op["rows_in"], op["rows_out"], op["rows_filtered"]) == (200, 0, 200)


def test_a_join_that_matches_nothing_is_named(ward):
    await_diagnosis(*ward["join"], "join_matches_nothing", "None of the 200 rows")
    assert operator(ask(ward["join"][0]), "join")["rows_held"] > 0


def test_a_window_join_is_accused_only_once_a_window_has_closed(ward):
    status = await_status(*ward["waiting_join"], lambda s: "window_open" in codes(s))
    assert codes(status) == ["window_open"]
    found = await_diagnosis(*ward["fired_join"], "join_matches_nothing", "None of the 200 rows")
    assert found["severity"] == "warning"


def test_a_window_of_processing_time_waits_for_the_clock(ward):
    await_diagnosis(*ward["clock"], "window_open", "by the clock, in 24 h")


@pytest.mark.parametrize(
    ("case", "code", "words"),
    [
        ("interval", "awaiting_checkpoint", "there is one every 10 min"),
        ("folder", "window_open", "the watermark is at 1970-01-01 00:00:01"),
        ("pattern", "no_input", "No source has found a partition"),
        ("unnest", "filter_passes_nothing", "No row, of 3 so far, has had an element"),
    ],
)
def test_a_job_that_shows_no_output_is_not_called_well(ward, case, code, words):
    await_diagnosis(*ward[case], code, words)


def test_values_that_were_read_as_null_are_counted(ward):
    await_diagnosis(*ward["nulled"], "values_nulled", "has read 1 faulty value as NULL")


def test_a_delete_of_a_row_that_never_came_is_counted(ward):
    found = await_diagnosis(*ward["unmatched"], "retractions_ignored", "1 update or delete found")
    assert "'table.exec.state.ttl'" in found["advice"]


def test_a_job_without_input_says_so_and_one_that_is_frozen_is_not_called_dead(ward):
    weir, job = ward["quiet"]
    found = await_diagnosis(weir, job, "no_input", "No row has arrived")
    assert "'scan.startup.mode'" in found["advice"]
    job.signal(SIGSTOP)
    frozen = ask(weir)
    job.signal(SIGCONT)
    assert (frozen["phase"], frozen["ready"], codes(frozen)) == (
        "running",
        False,
        ["not_answering"],
    )


def test_records_without_keys_explain_an_empty_keyed_table(ward):
    found = await_diagnosis(*ward["keyless"], "rows_bad", "Of 7 rows")
    assert "all as bad, because the record has no key" in found["message"]


def test_bad_records_are_counted_by_reason(ward):
    weir, job = ward["bad"]
    status = await_status(weir, job, lambda s: operator(s, "source")["rows_bad"] == 4)
    faults = operator(status, "source")["faults"]
    assert [fault["rows"] for fault in faults] == [3, 1]
    assert 'column "id"' in faults[0]["reason"]
    assert "one" not in faults[0]["reason"]
    assert "offset 1" in faults[0]["example"]
    job.terminate()
    assert f"3 because {faults[0]['reason']}" in job.log
    assert codes(ask(weir)) == ["rows_bad"]


def test_a_position_near_retention_is_a_warning(ward):
    found = await_diagnosis(*ward["retention"], "retention_near", "within 3 offsets")
    assert "150 more to read" in found["message"]


def test_an_unreachable_broker_is_named_with_since_when(ward):
    weir, job = ward["broker"]
    status = await_status(weir, job, lambda s: "broker_unavailable" in codes(s))
    assert not status["ready"]
    assert LOOPBACK in status["diagnoses"][0]["message"]
    assert status["started_ms"] <= status["diagnoses"][0]["since_ms"] <= status["time_ms"]


def test_a_registry_that_is_down_makes_no_record_bad(ward):
    weir, job = ward["registry"]
    assert "503" in await_diagnosis(weir, job, "registry_unavailable")["message"]
    assert operator(ask(weir), "source")["rows_bad"] == 0


def test_late_rows_are_counted(kafka, weir):
    topic = kafka.topic("in")
    kafka.produce(topic, at(0, 1, 61))
    job = weir.start(count_by_minute(kafka.table(topic)))
    wait_for_rows(job, 1)
    kafka.produce(topic, at(0, 2, 3, 4))
    assert await_diagnosis(weir, job, "rows_late", "passed 3 rows")["severity"] == "warning"


def slow(column):
    return f"SHA512(REPEAT(CAST({column} AS STRING), 40000))"


def test_a_slow_operator_and_the_partition_that_it_leaves_behind_are_named(kafka, weir):
    topic = kafka.topic("in", 2)
    kafka.produce(topic, [Record({"ms": 1000}, partition=0)] * 100_000 + at(1, 600))
    sql = f"""
        CREATE TABLE a ({EVENTS}) {kafka.table(topic)};
        CREATE TABLE b (n BIGINT) {BLACKHOLE};
        INSERT INTO b SELECT COUNT(*) FROM (SELECT * FROM a WHERE {slow("ms")} <> '')
        GROUP BY TUMBLE(t, INTERVAL '1' MINUTE);"""
    job = weir.start(sql, parallelism=2)
    assert "is filter #" in await_diagnosis(weir, job, "bottleneck")["message"]
    assert "partition 0 holds back" in await_diagnosis(weir, job, "partition_behind")["message"]
    fetched = next(use for use in ask(weir)["memory"] if use["use"] == "fetch")
    assert 100_000 < fetched["used_bytes"] <= fetched["budget_bytes"]


def test_a_hot_key_is_named(kafka, weir):
    orders, users = kafka.topic("orders"), kafka.topic("users")
    names = ["\x1b[31mbot", *(f"user {n}" for n in range(20))]
    kafka.produce(users, [{"name": name, "n": 1} for name in names])
    sql = f"""
        CREATE TABLE orders (name STRING, n INT) {kafka.table(orders)};
        CREATE TABLE users (name STRING, n INT) {kafka.table(users)};
        CREATE TABLE b (digest STRING) {BLACKHOLE};
        INSERT INTO b SELECT {slow("o.n + u.n")} FROM orders o JOIN users u ON o.name = u.name;"""
    job = weir.start(sql, parallelism=2)
    await_status(weir, job, lambda s: operator(s, "join")["rows_in"] == len(names))
    kafka.produce(orders, [{"name": names[0 if n % 10 else n % 21], "n": n} for n in range(50_000)])
    found = await_diagnosis(weir, job, "hot_key")
    assert r"name = '\x1b[31mbot' is hot" in found["message"]


def test_state_that_only_grows_is_named(kafka, weir):
    topic, batches = kafka.topic("in"), itertools.count()
    job = weir.start(f"""
        CREATE TABLE a (id INT) {kafka.table(topic)};
        CREATE TABLE b (id INT, n BIGINT) {BLACKHOLE};
        INSERT INTO b SELECT id, COUNT(*) FROM a GROUP BY id;""")

    def grows(status):
        first = 20_000 * next(batches)
        kafka.produce(topic, ids(first, first + 20_000))
        return "state_growing" in codes(status)

    assert "table.exec.state.ttl" in await_status(weir, job, grows)["diagnoses"][-1]["advice"]


@pytest.mark.soak
def test_a_healthy_job_gets_no_warning(kafka, weir):
    source, sink, seconds = kafka.topic("in", 2), kafka.topic("out"), itertools.count(step=20)
    sql = count_by_minute(kafka.table(source)).replace(PRINT, kafka.table(sink))
    job = weir.start(sql, parallelism=2)

    def has_run_a_while(status):
        assert [d for d in status["diagnoses"] if d["severity"] != "info"] == []
        now_s = next(seconds)
        kafka.produce(source, at(0, now_s) + at(1, now_s + 1))
        return status["commits"] > 0 and status["time_ms"] - status["run_started_ms"] > 4000

    status = await_status(weir, job, has_run_a_while)
    assert status["ready"]
    assert sum(bucket["rows"] for bucket in status["latency"]) > 0
