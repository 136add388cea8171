"""Avro on Kafka, both ways against Apache Avro's own implementation."""

import io
import json
from contextlib import closing
from datetime import UTC, date, datetime, time
from decimal import Decimal

import avro.io
import avro.schema

from harness import Record
from harness.registry import Registry

BOUNDED = {"scan.bounded.mode": "latest-offset"}
SKIP = {"weir.bad-records": "skip"}


def record(name, /, **fields):
    listed = [
        {"name": key, **(value[1] if isinstance(value, tuple) else {})}
        | {"type": value[0] if isinstance(value, tuple) else value}
        for key, value in fields.items()
    ]
    return {"type": "record", "name": name, "namespace": "shop", "fields": listed}


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def encode(schema, datum, number=None):
    out = io.BytesIO()
    writer = avro.io.DatumWriter(avro.schema.parse(json.dumps(schema)))
    writer.write(datum, avro.io.BinaryEncoder(out))
    return (b"" if number is None else b"\0" + number.to_bytes(4, "big")) + out.getvalue()


def decode(registry, message):
    schema = registry.schemas[int.from_bytes(message[1:5], "big") - 1]["schema"]
    reader = avro.io.DatumReader(avro.schema.parse(schema))
    return reader.read(avro.io.BinaryDecoder(io.BytesIO(message[5:])))


def framed(registry, **more):
    options = {"url": registry.url, **{key.replace("_", "."): more[key] for key in more}}
    return {"format": "avro-confluent"} | {f"avro-confluent.{k}": v for k, v in options.items()}


def copy_job(kafka, columns, source, reading, sink, writing=None):
    return f"""CREATE TABLE a ({columns}) {kafka.table(source, reading)};
        CREATE TABLE b ({columns}) {kafka.table(sink, writing or {})};
        INSERT INTO b SELECT * FROM a;"""


EVERYTHING = record(
    "Order",
    id="long",
    note=["null", "string"],
    paid="boolean",
    weight="float",
    ratio="double",
    state={"type": "enum", "name": "State", "symbols": ["NEW", "SENT"]},
    code={"type": "fixed", "name": "Code", "size": 2},
    price=logical("bytes", "decimal", precision=30, scale=2),
    tax=logical("fixed", "decimal", precision=9, scale=2, size=5) | {"name": "Tax"},
    due=logical("int", "date"),
    slot=logical("long", "time-micros"),
    placed=logical("long", "timestamp-micros"),
    items={"type": "array", "items": record("Item", sku="string", qty=["int", "null"])},
    tags={"type": "map", "values": ["null", "Item"]},
)
EVERY_COLUMN = """id BIGINT, note STRING, paid BOOLEAN, weight FLOAT, ratio DOUBLE, state STRING,
    code BYTES, price DECIMAL(30, 2), tax DECIMAL(9, 2), due DATE, slot TIME(0),
    placed TIMESTAMP_LTZ(6), items ARRAY<ROW<sku STRING, qty INT>>,
    tags MAP<STRING, ROW<sku STRING, qty INT>>"""
ORDER = {
    "id": -(2**63),
    "note": "Grüße",
    "paid": True,
    "weight": 1.5,
    "ratio": 0.1,
    "state": "SENT",
    "code": b"\xff\0",
    "price": Decimal("-12345678901234567890123.28"),
    "tax": Decimal("1.28"),
    "due": date(1969, 12, 31),
    "slot": time(23, 59, 58),
    "placed": datetime(2025, 1, 2, 3, 4, 5, 678901, UTC),
    "items": [{"sku": f"s{n}", "qty": n or None} for n in range(9)],
    "tags": {"a": None, "b": {"sku": "", "qty": -1}},
}


def test_every_type_goes_both_ways(weir, kafka, registry):
    source, given, derived, readable = (kafka.topic(name) for name in ("in", "g", "d", "j"))
    orders = [ORDER, ORDER | {"note": None, "items": [], "tags": {}, "tax": Decimal("-0.01")}]
    number = registry.add("orders", EVERYTHING)
    kafka.produce(source, [encode(EVERYTHING, order, number) for order in orders])
    existing = framed(registry, schema=json.dumps(EVERYTHING), subject="orders")
    existing["avro-confluent.auto.register.schemas"] = "false"
    weir.run(f"""
        CREATE TABLE a ({EVERY_COLUMN}) {kafka.table(source, framed(registry) | BOUNDED)};
        CREATE TABLE g ({EVERY_COLUMN}) {kafka.table(given, existing)};
        CREATE TABLE d ({EVERY_COLUMN}) {kafka.table(derived, framed(registry))};
        CREATE TABLE j (price STRING, placed TIMESTAMP_LTZ(6), due DATE) {kafka.table(readable)};
        EXECUTE STATEMENT SET BEGIN
          INSERT INTO g SELECT * FROM a;
          INSERT INTO d SELECT * FROM a;
          INSERT INTO j SELECT CAST(price AS STRING), placed, due FROM a;
        END;""")
    for topic in given, derived:
        assert [decode(registry, r.value) for r in kafka.records(topic)] == orders
    assert registry.subjects.keys() == {"orders", f"{derived}-value"}
    assert kafka.rows(readable)[0] == {
        "price": "-12345678901234567890123.28",
        "placed": "2025-01-02 03:04:05.678901Z",
        "due": "1969-12-31",
    }


def test_the_rarer_logical_types_and_wide_unions_are_read(weir, kafka, registry):
    source, sink = kafka.topic("in"), kafka.topic("out")
    schema = record(
        "R",
        id=logical("string", "uuid"),
        slot=logical("int", "time-millis"),
        local=logical("long", "local-timestamp-micros"),
        fine=logical("long", "timestamp-nanos"),
        span=logical("fixed", "duration", size=12) | {"name": "Span"},
        size=["null", "int", "long", "string"],
    )
    bare = record(
        "R",
        id="string",
        slot="int",
        local="long",
        fine="long",
        span={"type": "fixed", "name": "Span", "size": 12},
        size=["null", "int", "long", "string"],
    )
    row = {"id": "0" * 32, "slot": 61_000, "local": -1, "fine": 10**18 + 1, "span": b"\1" * 12}
    number = registry.add("r", schema)
    kafka.produce(source, [encode(bare, row | {"size": n}, number) for n in (None, "x", 2**40)])
    columns = """id STRING, slot TIME, `local` TIMESTAMP(6), fine TIMESTAMP_LTZ(9), span BYTES,
        size BIGINT"""
    job = weir.run(
        copy_job(kafka, columns, source, framed(registry) | BOUNDED, sink), settings=SKIP
    )
    assert 'column "size" is BIGINT, and the message\'s Avro string' in job.log
    expected = {
        "id": "0" * 32,
        "slot": "00:01:01",
        "local": "1969-12-31 23:59:59.999999",
        "fine": "2001-09-09 01:46:40.000000001Z",
        "span": "AQEB" * 4,
    }
    assert kafka.rows(sink) == [expected | {"size": n} for n in (None, 2**40)]


def test_keys_and_values_of_an_upsert_topic_have_a_subject_each(weir, kafka, registry):
    source, middle = kafka.topic("in"), kafka.topic("upserts")
    kafka.produce(source, [{"k": "a"}, {"k": "a"}, {"k": "b"}])
    halves = {f"{half}.{k}": v for half in ("key", "value") for k, v in framed(registry).items()}
    upsert = {"connector": "upsert-kafka", "format": None, "scan.startup.mode": None} | halves
    columns = "k STRING, n BIGINT, PRIMARY KEY (k) NOT ENFORCED"
    weir.run(f"""CREATE TABLE a (k STRING) {kafka.table(source, BOUNDED)};
        CREATE TABLE b ({columns}) {kafka.table(middle, upsert)};
        INSERT INTO b SELECT k, COUNT(*) FROM a GROUP BY k;""")
    assert registry.subjects.keys() == {f"{middle}-key", f"{middle}-value"}
    written = {
        decode(registry, r.key)["k"]: decode(registry, r.value) for r in kafka.records(middle)
    }
    assert written == {"a": {"k": "a", "n": 2}, "b": {"k": "b", "n": 1}}
    reading = f"CREATE TABLE b ({columns}) {kafka.table(middle, upsert | BOUNDED)};"
    shown = weir.run(reading + "SELECT k || CAST(n AS STRING) FROM b;").stdout
    assert "a2" in shown
    assert "b1" in shown


def test_schemas_evolve_among_garbage(weir, kafka, registry):
    source, sink = kafka.topic("in"), kafka.topic("out")
    chain = record("Link", next=["null", "Link"])
    old = record("Sale", dropped=chain, qty="int", title="string")
    new = record("Sale", name="string", region="string", qty="long", more="Link")
    expected = record(
        "Sale",
        qty="long",
        name=("string", {"aliases": ["title"]}),
        region=("string", {"default": "EU"}),
    )
    first = registry.add("sales", old)
    registry.add("link", chain)
    second = registry.add("sales", new, references=[{"subject": "link", "version": 1}])
    other = registry.add("other", "message M {}", schemaType="PROTOBUF")
    sound = encode(old, {"dropped": {"next": {"next": None}}, "qty": 1, "title": "a"}, first)
    whole = record("Sale", name="string", region="string", qty="long", more=chain)
    later = encode(
        whole, {"name": "b", "region": "US", "qty": 2**40, "more": {"next": None}}, second
    )
    garbage = [b"", b"{}", b"\0\0\0\1\0", sound[:-1], b"\0" + other.to_bytes(4, "big")]
    kafka.produce(source, [sound, *garbage, None, later])

    reading = framed(registry, schema=json.dumps(expected)) | BOUNDED | {"weir.schema-wait": "0"}
    sql = copy_job(kafka, "qty BIGINT, name STRING, region STRING", source, reading, sink)
    assert "offset 1" in weir.run(sql, expect=1).log
    weir.run(sql, settings=SKIP)
    assert kafka.rows(sink) == [
        {"qty": 1, "name": "a", "region": "EU"},
        {"qty": 2**40, "name": "b", "region": "US"},
    ]


def test_a_field_in_another_letter_case_stops_the_job(weir, kafka, registry):
    source, sink, schema = kafka.topic("in"), kafka.topic("out"), record("R", ID="int")
    kafka.produce(source, [encode(schema, {"ID": 7}, registry.add("r", schema))])
    sql = copy_job(kafka, "id INT", source, framed(registry) | BOUNDED, sink)
    assert 'field "ID" does not fill column "id"' in weir.run(sql, expect=1).log


def printed(weir, kafka, columns, source, reading):
    """Starts to print a topic, under a policy that would hide a bad record."""
    sql = f"""CREATE TABLE a ({columns}) {kafka.table(source, reading | BOUNDED)};
        CREATE TABLE b ({columns}) WITH ('connector' = 'print');
        INSERT INTO b SELECT * FROM a;"""
    return weir.start(sql, parallelism=1, settings=SKIP)


def lines_of(job):
    job.wait()
    return job.stdout.splitlines()


def test_an_alias_counts_though_no_message_has_its_version(weir, kafka, registry):
    source, old = kafka.topic("in"), record("R", amount="int")
    kafka.produce(source, [encode(old, {"amount": 7}, registry.add("r", old))])
    registry.add("r", record("R", sum=("int", {"aliases": ["amount"]})))
    registry.add("r", record("R", total=("int", {"aliases": ["sum"]})))
    job = printed(weir, kafka, "total INT, other INT", source, framed(registry))
    assert lines_of(job) == ["+I[7, null]"]


def test_a_lagging_registry_is_waited_for(weir, kafka, registry):
    source, schema = kafka.topic("in"), record("R", id="int")
    kafka.produce(source, [encode(schema, {"id": 7}, 1)])
    job = printed(weir, kafka, "id INT", source, framed(registry))
    job.wait_for_log("Schema not found")
    registry.add("r", schema)
    assert lines_of(job) == ["+I[7]"]


def test_an_id_is_garbage_only_when_every_replica_denies_it(weir, kafka, registry):
    source, schema = kafka.topic("in"), record("R", id="int")
    kafka.produce(source, [encode(schema, {"id": n}, n) for n in (99, registry.add("r", schema))])
    registry.outage = (503, "<html>Back soon</html>")
    with closing(Registry()) as behind:
        reading = framed(behind, url=f"{behind.url},{registry.url}") | {"weir.schema-wait": "1 ms"}
        job = printed(weir, kafka, "id INT", source, reading)
        job.wait_for_log("HTTP 503")
        registry.outage = None
        assert lines_of(job) == ["+I[1]"]
    assert "the registry has no schema 99" in job.log


def test_an_id_in_a_header_comes_before_one_in_the_message(weir, kafka, registry):
    source, schema = kafka.topic("in"), record("R", **dict.fromkeys("abcde", "int"))
    number, row = registry.add("r", schema), {"a": 0, "b": 0, "c": 0, "d": 0, "e": 7}
    ids = [b"\1" + number.to_bytes(16, "big"), b"\0" + number.to_bytes(4, "big")]
    headed = [Record(encode(schema, row), headers=[("__value_schema_id", id_)]) for id_ in ids]
    kafka.produce(source, [*headed, encode(schema, row, number)])
    assert lines_of(printed(weir, kafka, "e INT", source, framed(registry))) == ["+I[7]"] * 3


def test_references_go_by_name_and_stay_in_their_context(weir, kafka, registry):
    def reference(name, version):
        return {"name": f"shop.{name}", "subject": name, "version": version}

    source = kafka.topic("in")
    registry.add("Place", record("Place", other="long"))
    with closing(Registry()) as context:
        registry.contexts[".eu"] = context
        place = record("Place", city="string", zip="int")
        context.add("Place", record("Place", city="string"))
        context.add("Place", place)
        context.add("Buyer", record("Buyer", home="Place"), references=[reference("Place", 1)])
        references = [reference("Place", 2), reference("Buyer", 1)]
        number = context.add("sales", record("Sale", buyer="Buyer"), references=references)
        kafka.produce(source, [encode(place, {"city": "Rome", "zip": 100}, number)])
        reading = framed(registry, subject=":.eu:sales")
        job = printed(weir, kafka, "buyer ROW<home ROW<zip INT>>", source, reading)
        assert lines_of(job) == ["+I[+I[+I[100]]]"]


def test_an_id_is_looked_for_under_the_subject_of_its_topic(weir, kafka, registry):
    source, schema = kafka.topic("in"), record("R", id="int")
    registry.add("unrelated", record("R", other="int"))
    with closing(Registry()) as context:
        registry.contexts[".linked"] = context
        kafka.produce(source, [encode(schema, {"id": 7}, context.add(f"{source}-value", schema))])
        assert lines_of(printed(weir, kafka, "id INT", source, framed(registry))) == ["+I[7]"]


def test_a_registry_in_trouble_is_waited_for_and_makes_no_record_bad(weir, kafka, registry):
    source, sink = kafka.topic("in"), kafka.topic("out")
    schema = record("R", id="int")
    kafka.produce(source, [encode(schema, {"id": 7}, registry.add("r", schema))])
    registry.outage, registry.login = (404, "<html>No such page</html>"), "ana:other"
    reading = framed(registry) | BOUNDED | {"avro-confluent.basic-auth.user-info": "ana:hunter2"}
    sql = copy_job(kafka, "id INT", source, reading, sink)
    job = weir.start(sql, settings=SKIP)
    job.wait_for_log("is not a registry's")
    job.terminate()
    registry.outage = None
    job = weir.start(sql, settings=SKIP)
    job.wait_for_log("refuses the login")
    registry.login = "ana:hunter2"
    job.wait()
    assert kafka.rows(sink) == [{"id": 7}]
    stored = b"".join(path.read_bytes() for path in weir.checkpoints.rglob("*") if path.is_file())
    assert b"hunter2" not in stored + job.log.encode()


def test_a_sink_waits_for_its_registry_and_can_be_stopped_meanwhile(weir, kafka, registry):
    source, sink = kafka.topic("in", 2), kafka.topic("out")
    kafka.produce(source, [{"id": 7}])
    registry.outage = (503, "<html>Back soon</html>")
    sql = copy_job(kafka, "id INT", source, BOUNDED, sink, framed(registry))
    waiting = r"the schema of sink .*HTTP 503"
    job = weir.start(sql)
    job.wait_for_log(waiting)
    job.terminate()
    job = weir.start(sql, parallelism=2, settings={"restart-strategy.type": "none"})
    job.wait_for_log(waiting)
    registry.outage = None
    job.wait()
    assert [decode(registry, r.value) for r in kafka.records(sink)] == [{"id": 7}]


def test_a_bad_key_is_one_dead_letter_through_a_wait_for_the_registry(weir, kafka, registry):
    source, sink, letters = kafka.topic("in"), kafka.topic("out"), kafka.topic("dead")
    schema = record("R", id="int")
    kafka.produce(source, [Record(encode(schema, {"id": 7}, registry.add("r", schema)), b"{")])
    keyed = {"key.format": "json", "key.fields": "k", "value.fields-include": "EXCEPT_KEY"}
    sql = copy_job(kafka, "k INT, id INT", source, framed(registry) | BOUNDED | keyed, sink)
    policy = {"weir.bad-records": "dead-letter", "weir.dead-letter.topic": letters}
    registry.outage = (404, "<html>No such page</html>")
    job = weir.start(sql, settings=policy)
    job.wait_for_log("is not a registry's")
    job.terminate()
    registry.outage = None
    weir.run(sql, settings=policy)
    assert [letter.key for letter in kafka.records(letters)] == [b"{"]


def test_a_schema_that_cannot_hold_the_rows_is_refused_before_any(weir, kafka, registry):
    writing = framed(registry, schema=json.dumps(record("R", id="string")))
    sql = copy_job(kafka, "id INT", kafka.topic("in"), BOUNDED, kafka.topic("out"), writing)
    assert "an Avro string cannot hold" in weir.run(sql, expect=2).log
    assert not registry.subjects


def test_plain_avro_has_the_schema_of_the_table(weir, kafka):
    source, sink = kafka.topic("in"), kafka.topic("out")
    message = encode(record("record", id="long", s=["null", "string"]), {"id": 300, "s": "x"})
    kafka.produce(source, [message])
    plain = {"format": "avro"}
    weir.run(copy_job(kafka, "id BIGINT NOT NULL, s STRING", source, plain | BOUNDED, sink, plain))
    assert [r.value for r in kafka.records(sink)] == [message]
