"""`weir state` and the `state` connector: what they see, of running jobs and of savepoints."""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from harness import assert_same_rows, wait_until
from harness.s3 import s3_environment
from harness.weir import program
from weirdev.process import LOOPBACK, free_ports

SINK = "CREATE TABLE {} WITH ('connector' = 'blackhole');"


def state(weir, *arguments, expect=0, env=None):
    process = weir.spawn("state", *arguments, env=env)
    process.wait(expect)
    return process


def rows(weir, *arguments, env=None):
    """None until there is a checkpoint."""
    process = state(weir, "--json", *arguments, expect=None, env=env)
    if re.search("holds no checkpoint|cannot open .*: No such file", process.log):
        return None
    assert process.exit_code == 0, process.log
    return [json.loads(line) for line in process.stdout.splitlines()]


def numbers(last, rows_per_s=10**9, more=""):
    return f"""WITH ('connector' = 'datagen', 'rows-per-second' = '{rows_per_s}',
        'scan.parallelism' = '1', 'fields.id.kind' = 'sequence',
        'fields.id.start' = '0', 'fields.id.end' = '{last}' {more})"""


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def totals_job(kafka, topic):
    return f"""
        CREATE TABLE orders (customer STRING, cents INT) {kafka.table(topic)};
        CREATE TABLE totals (customer STRING, total INT) WITH ('connector' = 'print');
        INSERT INTO totals SELECT customer, SUM(cents) FROM orders GROUP BY customer;"""


def test_an_update_is_not_seen_until_a_checkpoint_holds_it(kafka, weir):
    topic = kafka.topic("orders")
    kafka.produce(topic, [{"customer": "ann", "cents": 5}, {"customer": "bob", "cents": 7}])
    job = weir.start(totals_job(kafka, topic))
    before = [{"customer": "ann", "total": 5}]
    job.wait_until(lambda: len(rows(weir, weir.checkpoints, "totals") or []) == 2, "both rows")
    assert rows(weir, weir.checkpoints, "totals", "customer=ann") == before
    job.terminate()

    kafka.produce(topic, [{"customer": "ann", "cents": 100}])
    job = weir.start(totals_job(kafka, topic), settings={"execution.checkpointing.interval": "1 h"})
    job.wait_until(lambda: "ann, 105" in job.stdout, "the update in memory")
    assert rows(weir, weir.checkpoints, "customer=ann") == before
    job.terminate()
    assert rows(weir, weir.checkpoints, "customer=ann") == [{"customer": "ann", "total": 105}]
    assert rows(weir, weir.checkpoints, "customer=nobody") == []


def test_a_stream_joins_a_savepoint_that_has_been_moved(kafka, weir):
    orders, visits, joined = (kafka.topic(stem) for stem in ("orders", "visits", "joined"))
    kafka.produce(orders, [{"customer": f"c{i % 50}", "cents": i} for i in range(200)])
    totals = {f"c{k}": 4 * k + 300 for k in range(50)}
    owner = weir.start(totals_job(kafka, orders), parallelism=3)
    last = {"customer": "c49", "total": totals["c49"]}
    owner.wait_until(lambda: last in (rows(weir, weir.checkpoints, "totals") or []), "every order")
    weir.spawn("savepoint", "create", weir.checkpoints, "monday").wait()
    kafka.produce(orders, [{"customer": "c49", "cents": 1}])
    owner.wait_until(lambda: rows(weir, weir.checkpoints, "customer=c49") != [last], "a change")
    assert rows(weir, weir.checkpoints, "--savepoint", "monday", "customer=c49") == [last]
    owner.terminate()
    moved = shutil.move(weir.checkpoints / "savepoints/monday", weir.folder / "it's moved")
    shutil.rmtree(weir.checkpoints)
    before = files_in(moved)

    table = state(weir, moved, "--create-table").stdout
    kafka.produce(visits, [{"who": f"c{i}"} for i in range(45, 55)])
    reader = weir.start(
        f"""{table}
        CREATE TABLE visits (who STRING, at_time AS PROCTIME()) {kafka.table(visits)};
        CREATE TABLE joined (who STRING, total INT) {kafka.table(joined)};
        INSERT INTO joined SELECT who, total FROM visits
        LEFT JOIN totals_aggregate FOR SYSTEM_TIME AS OF visits.at_time ON who = customer;"""
    )
    reader.wait_until(lambda: len(kafka.rows(joined)) >= 10, "the joined rows")
    reader.terminate()
    expected = [{"who": f"c{i}", "total": totals.get(f"c{i}")} for i in range(45, 55)]
    assert_same_rows(kafka.rows(joined), expected)

    batch = "SET 'execution.runtime-mode' = 'batch';"
    query = "SELECT COUNT(*), SUM(total) FROM totals_aggregate"
    assert re.search(r"\| +50 \| +19900 \|", weir.run(batch + table + query).stdout)
    assert files_in(moved) == before


KEY_COUNT = 9000
ROUNDS = f"""
    SET 'execution.checkpointing.unaligned.enabled' = 'false';
    SET 'execution.checkpointing.interval' = '20 ms';
    CREATE TABLE ticks (id BIGINT) {numbers(10**12, 60000)};
    {SINK.format("rounds (k BIGINT, latest BIGINT)")}
    INSERT INTO rounds SELECT MOD(id, {KEY_COUNT}) AS k, MAX(id)
    FROM ticks GROUP BY MOD(id, {KEY_COUNT});
"""


def assert_one_moment(found):
    """At any one moment, the keys hold the last numbers of the sequence."""
    latest = sorted(row["latest"] for row in found)
    assert latest == list(range(latest[0], latest[0] + KEY_COUNT))
    assert all(row["latest"] % KEY_COUNT == row["k"] for row in found)


def latest_of(weir, folder, env=None):
    found = rows(weir, folder, f"k={KEY_COUNT - 1}", env=env)
    return found[0]["latest"] if found else 0


def test_a_reader_that_crashes_goes_on_with_the_checkpoint_that_it_began(kafka, weir):
    folder = weir.folder / "owner"
    owner = weir.start(ROUNDS, parallelism=3, settings={"execution.checkpointing.dir": folder})
    owner.wait_until(lambda: latest_of(weir, folder), "every key")

    # Alignment holds the reader after its first batch, until a slow clock has run out.
    copy = kafka.topic("copy")
    aligned = """, 'scan.watermark.alignment.group' = 'g',
        'scan.watermark.alignment.max-drift' = '1 s'"""

    def sql(ticks_per_s):
        return f"""
        CREATE TABLE rounds (latest BIGINT, k BIGINT,
          t AS TO_TIMESTAMP_LTZ(1000000 + k, 3), WATERMARK FOR t AS t)
          WITH ('connector' = 'state', 'path' = '{folder}' {aligned});
        CREATE TABLE clock (id BIGINT, t AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR t AS t)
          {numbers(1000, ticks_per_s, aligned)};
        CREATE TABLE copy (k BIGINT, latest BIGINT) {kafka.table(copy)};
        {SINK.format("counts (n BIGINT)")}
        INSERT INTO copy SELECT k, latest FROM rounds;
        INSERT INTO counts SELECT COUNT(*) FROM (SELECT t FROM clock UNION ALL SELECT t FROM rounds)
        GROUP BY TUMBLE(t, INTERVAL '1' HOUR);"""

    reader = weir.start(sql(1), parallelism=1)
    first = reader.wait_until(lambda: kafka.rows(copy), "the first rows")
    reader.kill()
    assert len(kafka.rows(copy)) < KEY_COUNT

    begun = max(row["latest"] for row in first)
    owner.wait_until(lambda: latest_of(weir, folder) > begun + 3 * KEY_COUNT, "newer checkpoints")
    assert_one_moment(rows(weir, folder, "rounds"))
    owner.terminate()
    shutil.rmtree(folder)
    weir.run(sql(10**9), parallelism=2)
    assert_one_moment(kafka.rows(copy))


def test_a_cluster_on_s3_is_read_while_it_removes_its_files(minio, weir):
    uri, env = f"s3://{minio.bucket()}/job", s3_environment(minio.port)
    settings = {"execution.checkpointing.dir": uri}
    workers = [
        weir.start(ROUNDS, "--address", f"{LOOPBACK}:{port}", settings=settings, env=env)
        for port in free_ports(2)
    ]
    wait_until(lambda: any("coordinating 2 " in w.log for w in workers), "a run of both workers")
    begun = latest_of(weir, uri, env)
    wait_until(lambda: latest_of(weir, uri, env) > begun + KEY_COUNT, "checkpoints of both")
    for _ in range(3):
        assert_one_moment(rows(weir, uri, "rounds", env=env))


def sizes_in(folder):
    """The bytes of all files, and of those that end as a table of RocksDB's does."""
    stored_bytes = table_bytes = 0
    for path in folder.glob("data-*"):
        with suppress(OSError), path.open("rb") as file:  # A running job's files come and go.
            size = file.seek(-8, os.SEEK_END) + 8
            stored_bytes += size
            table_bytes += size * (file.read().hex() == "f7cff485b741e288")
    return stored_bytes, table_bytes


def measured(weir, *arguments):
    """The lines of the answer, about the most memory that it took, and how many bytes it read."""
    work = {"TMPDIR": str(weir.folder / "work")}
    process = weir.spawn("state", weir.checkpoints, "--json", *arguments, env=work)
    proc, peaks = Path(f"/proc/{process.pid}"), [0]

    def has_ended():
        peaks.extend(map(int, re.findall(r"VmHWM:\s+(\d+) kB", (proc / "status").read_text())))
        return os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)

    wait_until(has_ended, "the answer")
    read_bytes = int(re.findall(r"rchar: (\d+)", (proc / "io").read_text())[0])
    process.wait()
    return process.stdout.splitlines(), max(peaks) << 10, read_bytes


NOTE_BYTES = 2000


def spill(weir, count):
    """Leaves a checkpoint of more state than the job had memory for. RocksDB's files join it in
    the background, so a trickle keeps the job going until some have."""
    job = weir.start(
        f"""CREATE TABLE stock (id BIGINT, note STRING)
          {numbers(count - 1, more=f", 'fields.note.length' = '{NOTE_BYTES}'")};
        CREATE TABLE trickle (id BIGINT) {numbers(10**6, rows_per_s=1)};
        {SINK.format("notes (id BIGINT, twice BIGINT, note STRING)")}
        {SINK.format("drain (id BIGINT)")}
        EXECUTE STATEMENT SET BEGIN
          INSERT INTO notes SELECT id, SUM(2 * id), MAX(note) FROM stock GROUP BY id;
          INSERT INTO drain SELECT id FROM trickle;
        END;""",
        "--memory",
        "32mb",
        parallelism=2,
    )
    job.wait_until(lambda: sizes_in(weir.checkpoints)[1] > 0, "RocksDB's files")
    job.wait_until(lambda: rows(weir, weir.checkpoints, f"id={count - 1}"), "the last row")
    job.terminate()


def test_spilled_state_is_looked_up_sampled_and_read_whole(weir):
    spill(weir, count := 25_000)
    assert sizes_in(weir.checkpoints)[1] > 0
    for id in (0, count - 1):
        assert [row["twice"] for row in rows(weir, weir.checkpoints, f"id={id}")] == [2 * id]
    sample = rows(weir, weir.checkpoints, "--limit", "1000")
    assert len({row["id"] for row in sample}) == len(sample) == 1000

    totals = weir.run(
        "SET 'execution.runtime-mode' = 'batch';"
        + state(weir, weir.checkpoints, "--create-table").stdout
        + "SELECT COUNT(DISTINCT id), SUM(twice), SUM(CHAR_LENGTH(note)) FROM notes_aggregate",
        "--memory",
        "32mb",
    ).stdout
    assert re.search(rf"{count} \| +{count * (count - 1)} \| +{count * NOTE_BYTES} ", totals)

    pipeline = shlex.join([str(program()), "state", str(weir.checkpoints), "notes"]) + " | head -1"
    work = {**os.environ, "TMPDIR": str(weir.folder / "work")}
    headings = subprocess.check_output(pipeline, shell=True, env=work, text=True)
    assert headings.split() == ["id", "twice", "note"]
    assert not list((weir.folder / "work").iterdir())


@pytest.mark.soak
def test_large_state_is_scanned_in_bounded_memory_and_looked_up_in_part(weir):
    spill(weir, count := 250_000)
    # A column that is not the key has to be looked for in every row.
    lines, peak_bytes, _ = measured(weir, "twice=2000", "--memory", "32mb")
    assert [json.loads(line)["id"] for line in lines] == [1000]
    assert 0 < peak_bytes < count * NOTE_BYTES / 4

    stored_bytes, table_bytes = sizes_in(weir.checkpoints)
    assert table_bytes > count * NOTE_BYTES / 2
    for id in (0, count - 1):
        lines, _, read_bytes = measured(weir, f"id={id}")
        assert [json.loads(line)["twice"] for line in lines] == [2 * id]
        # Recent changes are read to check them and to apply them, but few of RocksDB's blocks.
        assert read_bytes < 2 * (stored_bytes - table_bytes) + table_bytes / 5
        print(f"a lookup read {read_bytes >> 20} MiB of {stored_bytes >> 20}")
    print(f"a scan took {peak_bytes >> 20} MiB")


def test_one_key_may_have_more_rows_than_a_batch(weir):
    weir.run(
        f"""CREATE TABLE t (id BIGINT) {numbers(6999)};
        {SINK.format("best (k BIGINT, id BIGINT, place BIGINT)")}
        INSERT INTO best SELECT * FROM (
          SELECT k, id, ROW_NUMBER() OVER (PARTITION BY k ORDER BY id) AS place
          FROM (SELECT MOD(id, 2) AS k, id FROM t)) WHERE place <= 3000;""",
        parallelism=1,
    )
    expected = [{"k": id % 2, "id": id, "place": id // 2 + 1} for id in range(6000)]
    assert_same_rows(rows(weir, weir.checkpoints, "best"), expected)
    assert rows(weir, weir.checkpoints, "k=1") == expected[1::2]


ODD = "a\x1b[31m\"é'\nb"
TYPES = f"""
    SET 'table.local-time-zone' = 'Asia/Tokyo';
    {SINK.format("`odd one` (n BIGINT)")}
    INSERT INTO `odd one` SELECT COUNT(*) AS `the ``count`` ` FROM (
      SELECT k, CAST(1.5 AS DECIMAL(5, 2)) AS d, x'00ff' AS b, TO_TIMESTAMP_LTZ(0, 3) AS t,
        CAST('NaN' AS DOUBLE) AS f, TRUE AS yes, ARRAY[1, NULL] AS list,
        CAST(ROW(2) AS ROW<`order` INT>) AS r
      FROM (VALUES (CAST('{ODD.replace("'", "''")}' AS STRING)), (CAST(NULL AS STRING))) AS v (k)
    ) GROUP BY k, d, b, t, f, yes, list, r;
"""


def test_values_are_spelt_as_in_sql_and_text_stays_text(weir):
    weir.run(TYPES)
    same = {"d": 1.5, "b": "AP8=", "t": "1970-01-01 09:00:00.000", "f": "NaN", "yes": True}
    same |= {"list": [1, None], "r": {"order": 2}, "the `count` ": 1}
    assert_same_rows(
        rows(weir, weir.checkpoints, "odd one"), [{"k": k, **same} for k in (ODD, None)]
    )

    lookup = [f"k={ODD}", "d=1.5", "b=x'00ff'", "t=1970-01-01 09:00:00", "yes=true"]
    assert state(weir, weir.checkpoints, *lookup).stdout.splitlines() == [
        "k                     d  b        t                          f  "
        "yes   list       r    the `count` ",
        "a\\x1b[31m\"é'\\x0ab  1.50  x'00ff'  1970-01-01 09:00:00.000  NaN  "
        "TRUE  [1, NULL]  (2)             1",
    ]
    table = state(weir, weir.checkpoints, "--create-table").stdout
    printed = weir.run(
        table + "SELECT r.`order` + `the ``count`` ` FROM `odd one_aggregate`"
    ).stdout
    assert len(re.findall(r"\| +3 \|", printed)) == 2


def test_a_value_is_not_rounded_to_another_key(weir):
    weir.run(TYPES)
    assert len(rows(weir, weir.checkpoints, "d=1.5000", "t=1970-01-01 09:00:00.0000")) == 2
    assert len(rows(weir, weir.checkpoints, "d=0.015e2")) == 2
    for given in ("d=1.499", "t=1970-01-01 09:00:00.0004"):
        assert "cannot be read as" in state(weir, weir.checkpoints, given, expect=2).log


def test_a_column_may_have_an_equals_sign_in_its_name(weir):
    weir.run(
        f"""CREATE TABLE t (id BIGINT) {numbers(9)};
        {SINK.format("a (`id=3` BOOLEAN, n BIGINT)")}
        INSERT INTO a SELECT id = 3, COUNT(*) FROM t GROUP BY id = 3;"""
    )
    assert rows(weir, weir.checkpoints, "id=3=true") == [{"id=3": True, "n": 1}]


@pytest.fixture
def two_states(weir):
    script = weir.folder / "job.sql"
    script.write_text(
        f"""CREATE TABLE t (id BIGINT) {numbers(9)};
        {SINK.format("a (k BIGINT, n BIGINT)")} {SINK.format("b (n BIGINT)")}
        INSERT INTO a SELECT id, COUNT(*) FROM t GROUP BY id;
        INSERT INTO b SELECT COUNT(*) FROM t;"""
    )
    assert "holds no checkpoint" in state(weir, script, expect=1).log
    weir.spawn("run", script).wait()
    return script


def test_a_wrong_question_is_told_what_there_is(weir, two_states):
    assert re.fullmatch(
        r"state +size +key +columns\n"
        r"a\.aggregate +\S+ \S+ +id +id, n\n"
        r"b\.aggregate +\S+ \S+ +- +n\n",
        state(weir, two_states).stdout,
    )
    for arguments, code, words in [
        (["c"], 1, 'It has "a.aggregate", "b.aggregate"'),
        (["id=1"], 1, "more than one state"),
        (["a", "di=1"], 2, 'It has "id", "n"'),
        (["a", "id=1.5"], 2, "'1.5' cannot be read as BIGINT"),
        (["a", "id=1", "id=2"], 2, "given twice"),
        (["a", "1"], 2, "COLUMN=VALUE"),
        (["a", "--limit", "-1"], 2, "--limit takes a number"),
        (["--savepoint", "none"], 1, 'no savepoint "none"'),
    ]:
        assert words in state(weir, two_states, *arguments, expect=code).log
    for columns, words in [("id INT", "is BIGINT, not INT"), ("m BIGINT", 'no column "m"')]:
        table = f"""CREATE TABLE s ({columns}) WITH (
            'connector' = 'state', 'path' = 'job.checkpoints', 'weir.state' = 'a');"""
        assert words in weir.run(table + "SELECT * FROM s", expect=2).log


def test_a_time_to_live_is_counted_up_to_the_checkpoint(kafka, weir):
    topic, ttl_s = kafka.topic("orders"), 2
    job = weir.start(totals_job(kafka, topic), settings={"table.exec.state.ttl": f"{ttl_s} s"})

    def customers():
        return {row["customer"] for row in rows(weir, weir.checkpoints, "totals") or []}

    def keeps_only_the_busy():
        kafka.produce(topic, [{"customer": "busy", "cents": 1}])
        return "once, 1" in job.stdout and customers() == {"busy"}

    kafka.produce(topic, [{"customer": "once", "cents": 1}])
    job.wait_until(keeps_only_the_busy, "one key to expire")
    job.kill()
    last, ended_s = customers(), time.monotonic()
    wait_until(lambda: time.monotonic() > ended_s + ttl_s, "the other's time to pass")
    assert customers() == last <= {"busy"}


def test_a_damaged_file_is_named(weir, two_states):
    for path in (weir.folder / "job.checkpoints").glob("data-*"):
        path.write_bytes(bytes(byte ^ 1 for byte in path.read_bytes()))
    process = state(weir, two_states, "a", expect=1)
    assert (process.stdout, bool(re.search(r"data-\S+ is damaged", process.log))) == ("", True)


def test_a_checkpoint_holds_no_secret_however_it_is_given(kafka, weir):
    topic = kafka.topic("orders")
    kafka.produce(topic, [{"customer": "ann"}])
    options = {
        "scan.bounded.mode": "latest-offset",
        "properties.security.protocol": "PLAINTEXT",
        "properties.sasl.password": "hush-1",
    }
    weir.run(
        f"""SET 'pipeline.name' = 'a job'; -- hush-2
        ADD JAR 'hush-3';
        SET 'env.java.opts' = 'hush-4';
        CREATE TABLE orders (customer STRING) {kafka.table(topic, options)};
        CREATE TABLE again WITH ('properties.ssl.key.password' = 'hush-5')
          LIKE orders (INCLUDING OPTIONS);
        ALTER TABLE again SET ('properties.sasl.password' = 'hush-6');
        {SINK.format("names (customer STRING)")}
        INSERT INTO names
        SELECT DISTINCT customer FROM again
          /*+ OPTIONS('properties.sasl.password' = 'hush-7') */;""",
        settings={"metrics.reporter.token": "hush-8"},
    )
    assert rows(weir, weir.checkpoints, "names") == [{"customer": "ann"}]
    assert not any(b"hush" in data for data in files_in(weir.checkpoints).values())


def test_a_job_with_a_function_in_c_is_read_with_or_without_it(weir, plugin):
    weir.run(
        f"""CREATE FUNCTION count_char AS 'define_count_char' LANGUAGE C;
        {SINK.format("words (k BIGINT, n BIGINT)")}
        INSERT INTO words SELECT count_char(w, 'a') AS k, COUNT(*)
        FROM (VALUES ('banana')) AS v (w) GROUP BY count_char(w, 'a');""",
        "--load",
        plugin,
    )
    assert rows(weir, weir.checkpoints, "k=3") == [{"k": 3, "n": 1}]
    assert rows(weir, weir.checkpoints, "--load", plugin, "k=3") == [{"k": 3, "n": 1}]
