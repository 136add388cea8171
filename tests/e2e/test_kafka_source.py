"""What the Kafka source reads: where it starts and ends, and how records become rows."""

import uuid
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition

from harness import Record
from harness.status import ask
from harness.tail import PRINT, ids, print_job, printed, printed_ids, wait_for_rows

TO_THE_END = {"scan.bounded.mode": "latest-offset"}


@pytest.fixture
def stamped(kafka):
    """Partition 0 has ids 0 to 4 and partition 1 has 10 to 14, stamped 1000 to 1004."""
    topic = kafka.topic("in", 2)
    records = [
        Record({"id": 10 * p + i}, partition=p, timestamp_ms=1000 + i)
        for p in range(2)
        for i in range(5)
    ]
    kafka.produce(topic, records)
    return topic


def group_with(kafka, topic, offsets):
    group = f"group-{uuid.uuid4().hex[:8]}"
    with closing(kafka.consumer({"group.id": group})) as consumer:
        commits = [TopicPartition(topic, p, offset) for p, offset in offsets.items()]
        consumer.commit(offsets=commits, asynchronous=False)
    return group


def bound(side, mode, value=None):
    key = {"timestamp": "timestamp-millis"}.get(mode, mode)
    return {f"scan.{side}.mode": mode, f"scan.{side}.{key}": value}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 1, 2, 3, 4, 10, 11, 12, 13, 14]),
        (bound("startup", "latest-offset"), []),
        (bound("startup", "timestamp", 1003), [3, 4, 13, 14]),
        (bound("startup", "timestamp", 2000), []),
        (bound("startup", "specific-offsets", "partition:1,offset:4"), [0, 1, 2, 3, 4, 14]),
        (bound("bounded", "timestamp", 1002), [0, 1, 10, 11]),
        (bound("bounded", "timestamp", 0), []),
        (bound("bounded", "specific-offsets", "partition:1,offset:3"), [10, 11, 12]),
    ],
)
def test_reading_starts_and_ends_where_the_modes_say(kafka, weir, stamped, options, expected):
    job = weir.run(print_job(kafka.table(stamped, TO_THE_END | options)), parallelism=3)
    assert printed_ids(job) == expected


@pytest.mark.parametrize(
    ("offsets", "options", "expected"),
    [
        ({0: 4, 1: 3}, {"scan.startup.mode": None}, [4, 13, 14]),
        ({0: 4}, {"scan.startup.mode": None, "properties.auto.offset.reset": "latest"}, [4]),
        (
            {0: 99, 1: 5},
            {"scan.startup.mode": None, "properties.auto.offset.reset": "earliest"},
            [0, 1, 2, 3, 4],
        ),
        ({0: 1, 1: 2}, bound("bounded", "group-offsets"), [0, 10, 11]),
    ],
)
def test_a_groups_offsets_can_start_or_end_it(kafka, weir, stamped, offsets, options, expected):
    group = {"properties.group.id": group_with(kafka, stamped, offsets)}
    job = weir.run(print_job(kafka.table(stamped, TO_THE_END | group | options)))
    assert printed_ids(job) == expected


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"scan.startup.mode": None, "properties.group.id": "unused"}, "has no offset for topic"),
        (bound("startup", "specific-offsets", "partition:0,offset:6"), "runs from 0 to 5"),
        (bound("startup", "specific-offsets", "partition:2,offset:0"), "names partition 2"),
    ],
)
def test_a_start_that_does_not_exist_is_refused(kafka, weir, stamped, options, words):
    assert words in weir.run(print_job(kafka.table(stamped, options)), expect=1).log


def test_a_missing_topic_stops_the_job_and_is_not_created(kafka, weir):
    topic = f"absent-{uuid.uuid4().hex[:8]}"
    table = kafka.table(topic, {"properties.allow.auto.create.topics": "true"})
    assert f'topic "{topic}" does not exist' in weir.run(print_job(table), expect=1).log
    assert not kafka.leaders(topic)


def test_bounded_input_ends_behind_markers_and_aborted_records(kafka, weir):
    topic = kafka.topic("in")
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions()
    for first, commit in [(0, True), (3, False), (6, True), (9, False)]:
        producer.begin_transaction()
        kafka.produce(topic, ids(first, first + 3), producer=producer)
        (producer.commit_transaction if commit else producer.abort_transaction)()
    job = weir.run(print_job(kafka.table(topic, TO_THE_END)))
    assert printed_ids(job) == [0, 1, 2, 6, 7, 8]


def test_a_bounded_end_waits_for_an_open_transaction_and_survives_a_crash(kafka, weir):
    topic = kafka.topic("in")
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions()
    producer.begin_transaction()
    kafka.produce(topic, ids(0, 2), producer=producer)
    sql = print_job(kafka.table(topic, TO_THE_END))
    job = weir.start(sql)
    job.wait_for_log("waiting for the end of a transaction that is open at offset 0")
    job.kill()
    kafka.produce(topic, ids(2, 4), producer=producer)
    producer.commit_transaction()
    kafka.grow_topic(topic, 2)
    kafka.produce(topic, ids(4, 6), partition=1)
    assert printed_ids(weir.run(sql)) == [0, 1]


def test_a_list_and_a_pattern_read_several_topics(kafka, weir):
    stem = uuid.uuid4().hex[:8]
    for i, name in enumerate([f"{stem}-1", f"{stem}-2", f"{stem}-2x"]):
        kafka.produce(kafka.create_topic(name), ids(i, i + 1))
    listed = kafka.table(f"{stem}-1; {stem}-2x;{stem}-1", TO_THE_END)
    elsewhere = {"execution.checkpointing.dir": weir.folder / "other"}
    assert printed_ids(weir.run(print_job(listed), settings=elsewhere)) == [0, 2]

    options = {"topic-pattern": rf"{stem}-\d", "scan.topic-partition-discovery.interval": "200 ms"}
    job = weir.start(print_job(kafka.table(None, options)))
    wait_for_rows(job, 2)
    kafka.produce(kafka.create_topic(f"{stem}-3"), ids(3, 4))
    wait_for_rows(job, 3)
    job.terminate()
    assert printed_ids(job) == [0, 1, 3]


def test_metadata_columns_describe_each_record(kafka, weir):
    topic = kafka.topic("in", 2)
    headers = [("a", b"old"), ("b", None), ("a", b"new")]
    records = [
        Record(None, partition=1),
        Record([{"id": 1}, {"id": 2}], partition=1, timestamp_ms=1500, headers=headers),
        Record({"id": 3}, partition=1, timestamp_ms=2500),
    ]
    kafka.produce(topic, records)
    sql = f"""
        CREATE TABLE a (id INT, topic STRING METADATA, p INT METADATA FROM 'partition',
            o BIGINT METADATA FROM 'offset', t TIMESTAMP_LTZ(3) METADATA FROM 'timestamp',
            kind STRING METADATA FROM 'timestamp-type', epoch INT METADATA FROM 'leader-epoch',
            headers MAP<STRING, BYTES> METADATA) {kafka.table(topic, TO_THE_END)};
        CREATE TABLE b (id INT, topic STRING, p INT, o BIGINT, t STRING, kind STRING, epoch INT,
            no_b BOOLEAN, a STRING) {PRINT};
        INSERT INTO b SELECT id, topic, p, o, CAST(t AS STRING), kind, COALESCE(epoch, 0),
            headers['b'] IS NULL, CAST(headers['a'] AS STRING) FROM a;"""
    assert printed(weir.run(sql, settings={"table.local-time-zone": "UTC"})) == [
        f"+I[1, {topic}, 1, 1, 1970-01-01 00:00:01.500, CreateTime, 0, true, new]",
        f"+I[2, {topic}, 1, 1, 1970-01-01 00:00:01.500, CreateTime, 0, true, new]",
        f"+I[3, {topic}, 1, 2, 1970-01-01 00:00:02.500, CreateTime, 0, true, null]",
    ]


def test_keys_join_their_values_and_a_null_key_is_null(kafka, weir):
    topic = kafka.topic("in")
    records = [
        Record({"id": 1}, key={"id": 10}),
        Record({"id": 2}),
        Record(None, key={"id": 30}),
        Record([{"id": 4}, {"id": 5}], key=[{"id": 40}, {"id": 41}]),
    ]
    kafka.produce(topic, records)
    options = TO_THE_END | {
        "key.format": "json",
        "key.fields": "k_id",
        "key.fields-prefix": "k_",
        "value.fields-include": "EXCEPT_KEY",
    }
    job = weir.run(print_job(kafka.table(topic, options), "id INT, k_id INT"))
    pairs = ["+I[4, 40]", "+I[4, 41]", "+I[5, 40]", "+I[5, 41]"]
    assert printed(job) == ["+I[1, 10]", "+I[2, null]", *pairs]
    assert ask(weir)["operators"][0]["records_skipped"] == 1

    sql = print_job(kafka.table(topic, options), "id INT, k_id INT NOT NULL")
    job = weir.run(sql, settings={"execution.checkpointing.dir": weir.folder / "other"}, expect=1)
    assert 'the record has no key, but column "k_id" is declared NOT NULL' in job.log


def test_a_null_raw_value_is_a_null(kafka, weir):
    topic = kafka.topic("in")
    kafka.produce(topic, [Record(b"a"), Record(None), Record(b"")])
    job = weir.run(print_job(kafka.table(topic, TO_THE_END | {"format": "raw"}), "v STRING"))
    assert sorted(printed(job)) == ["+I[]", "+I[a]", "+I[null]"]


@pytest.mark.parametrize("value", [b"", b"{"])
def test_a_bad_record_is_named_and_only_skipped_on_request(kafka, weir, value):
    topic = kafka.topic("in")
    kafka.produce(topic, [{"id": 0}, value, {"id": 2}])
    sql = print_job(kafka.table(topic, TO_THE_END))
    log = weir.run(sql, expect=1).log
    assert f'topic "{topic}" partition 0' in log
    assert "offset 1" in log
    assert printed_ids(weir.run(sql, settings={"weir.bad-records": "skip"})) == [0, 2]


@pytest.mark.parametrize("include", ["ALL", "EXCEPT_KEY"])
def test_an_upsert_topic_is_a_table_of_its_latest_values(kafka, weir, include):
    topic = kafka.topic("in")
    changes = [(1, "a"), (2, "b"), (1, "c"), (2, None), (3, None), (4, "d")]
    kafka.produce(topic, [Record(v and {"id": k, "v": v}, key={"id": k}) for k, v in changes])
    options = TO_THE_END | {
        "connector": "upsert-kafka",
        "scan.startup.mode": None,
        "format": None,
        "key.format": "json",
        "value.format": "json",
        "value.fields-include": include,
    }
    sql = f"""
        CREATE TABLE a (id INT PRIMARY KEY NOT ENFORCED, v STRING) {kafka.table(topic, options)};
        CREATE TABLE b (id INT, v STRING) {PRINT};
        INSERT INTO b SELECT * FROM a;"""
    assert printed(weir.run(sql, parallelism=1)) == [
        "+I[1, a]",
        "+I[2, b]",
        "-U[1, a]",
        "+U[1, c]",
        "-D[2, b]",
        "+I[4, d]",
    ]


def test_every_codec_is_read_and_written(kafka, weir):
    """The broker compresses the input, so it is framed as Java frames it."""
    codecs = ["gzip", "snappy", "lz4", "zstd"]
    rows = [{"id": i, "pad": "x" * 200} for i in range(300)]
    tables, inserts, sinks = "", "", {}
    for codec in codecs:
        source, sinks[codec] = kafka.topic("in", 1, {"compression.type": codec}), kafka.topic("out")
        kafka.produce(source, rows)
        sink = kafka.table(sinks[codec], {"properties.compression.type": codec})
        tables += f"""
            CREATE TABLE a_{codec} (id INT, pad STRING) {kafka.table(source, TO_THE_END)};
            CREATE TABLE b_{codec} (id INT, pad STRING) {sink};"""
        inserts += f"INSERT INTO b_{codec} SELECT * FROM a_{codec};"
    weir.run(f"{tables} EXECUTE STATEMENT SET BEGIN {inserts} END;")
    for topic in sinks.values():
        assert kafka.rows(topic) == rows
