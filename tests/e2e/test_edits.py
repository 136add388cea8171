"""An edited job ends with the new script's answer over the whole input, or refuses to start."""

import gzip
import json
import re
from collections import Counter

import pytest

from harness.ledger import FILES, Ledger, checkpoints
from harness.status import await_status, codes
from harness.topics import assert_same_rows
from harness.web import Site

ROWS = 12_000
KEYS = 3

SOURCE = """
CREATE TABLE {name} (
  id BIGINT, k AS MOD(id, 3), v AS MOD(id, 50), label AS LPAD(CAST(id AS STRING), 5, '0'),
  ts AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH (
  'connector' = 'datagen', 'rows-per-second' = '{rate}',
  'fields.id.kind' = 'sequence', 'fields.id.start' = '{first}', 'fields.id.end' = '{last}'
);"""

# Each sink's grouping, and how many of its windows hold all of a key's rows.
GROUPINGS = {
    "groups": ("k", 1),
    "tumbles": ("k, TUMBLE(ts, INTERVAL '1' HOUR)", 1),
    "hops": ("k, HOP(ts, INTERVAL '1' MINUTE, INTERVAL '20' MINUTE)", 20),
    "sessions": ("k, SESSION(ts, INTERVAL '1' HOUR)", 1),
}

# Each column's type, its aggregate, and what that comes to for some ids.
AGGREGATES = {
    "n": ("BIGINT", "COUNT(*)", len),
    "total": ("BIGINT", "SUM(id)", sum),
    "low": ("BIGINT", "MIN(id)", min),
    "earliest": ("STRING", "MIN(label)", lambda ids: f"{min(ids):05}"),
    "latest": ("STRING", "MAX(label)", lambda ids: f"{max(ids):05}"),
    "kinds": ("BIGINT", "COUNT(DISTINCT v)", lambda ids: len({id % 50 for id in ids})),
    "spread": ("BIGINT", "SUM(DISTINCT v)", lambda ids: sum({id % 50 for id in ids})),
    "mean": ("BIGINT", "AVG(DISTINCT v)", lambda ids: sum({id % 50 for id in ids}) // 50),
}


class Job:
    """Scripts that also copy their input, which shows how far a stopped run had come."""

    def __init__(self, weir):
        self.weir, self.ledger = weir, Ledger(weir.folder)

    def script(self, columns, inserts, rate):
        sql = SOURCE.format(name="a", rate=rate, first=0, last=ROWS - 1)
        sql += SOURCE.format(name="b", rate=rate, first=ROWS, last=ROWS + 299)
        for sink, fields in {"copies": "id BIGINT", **dict.fromkeys(GROUPINGS, columns)}.items():
            options = FILES.replace("'json'", "'debezium-json'") if sink == "groups" else FILES
            path = self.weir.folder / sink
            sql += f"CREATE TABLE `{sink}` ({fields}) WITH ({options}, 'path' = '{path}');\n"
        inserts = ["INSERT INTO copies SELECT id FROM a;", *inserts]
        return sql + "EXECUTE STATEMENT SET BEGIN\n" + "\n".join(inserts) + "\nEND;"

    def aggregating(self, names, rate=1_000_000):
        columns = ", ".join(f"{name} {AGGREGATES[name][0]}" for name in names)
        calls = ", ".join(AGGREGATES[name][1] for name in names)
        inserts = [
            f"INSERT INTO `{sink}` SELECT k, {calls} FROM a GROUP BY {keys};"
            for sink, (keys, _) in GROUPINGS.items()
        ]
        return self.script(f"k BIGINT, {columns}", inserts, rate)

    def counting(self, inputs, rate=1_000_000):
        inserts = [
            f"INSERT INTO tumbles SELECT {tag}, COUNT(*) FROM {rows} "
            "GROUP BY TUMBLE(ts, INTERVAL '1' HOUR);"
            for tag, rows in inputs.items()
        ]
        return self.script("tag INT, n BIGINT", inserts, rate)

    def run_a_little(self, sql, *flags):
        process = self.weir.start(sql, *flags, parallelism=2)
        self.ledger.await_more(process, 300)
        process.terminate()

    def assert_results(self, names):
        expected = [
            {"k": k} | {name: AGGREGATES[name][2](range(k, ROWS, KEYS)) for name in names}
            for k in range(KEYS)
        ]
        for sink, (_, windows) in GROUPINGS.items():
            rows = table(self.weir, sink) if sink == "groups" else self.ledger.rows(sink)
            assert sorted(rows, key=lambda row: row["k"]) == [
                row for row in expected for _ in range(windows)
            ], sink
        assert self.ledger.ids() == list(range(ROWS))

    def counts(self):
        return sorted((row["tag"], row["n"]) for row in self.ledger.rows("tumbles"))


@pytest.fixture
def job(weir):
    return Job(weir)


def check(weir, sql, expect=0):
    (weir.folder / "edited.sql").write_text(sql)
    folder = f"execution.checkpointing.dir={weir.checkpoints}"
    process = weir.spawn("check", "--set", folder, "edited.sql")
    process.wait(expect)
    return process.stdout


def table(weir, sink):
    """Folds a changelog. What it takes back must be a row that it has given."""
    live = Counter()
    for change in Ledger(weir.folder).rows(sink):
        row = change["before"] if change["op"] == "d" else change["after"]
        live[json.dumps(row)] += -1 if change["op"] == "d" else 1
    assert set(live.values()) <= {0, 1}
    return [json.loads(row) for row in +live]


def test_added_aggregates_are_computed_over_the_whole_input(weir, job):
    job.run_a_little(job.aggregating(["n", "earliest", "kinds"], rate=1000))
    names = ["spread", "latest", "kinds", "total", "earliest", "n"]
    listing = check(weir, job.aggregating(names))
    assert 'rebuilt    aggregate for "groups" by k' in listing
    assert f'read again source "a": {len(job.ledger.ids())} records' in listing

    job.run_a_little(job.aggregating(names, rate=1000))
    weir.run(job.aggregating(["low", *names]), parallelism=3)
    job.assert_results(["low", *names])


def test_reordered_and_removed_aggregates_need_no_input(weir, job):
    job.run_a_little(job.aggregating(["kinds", "latest", "spread", "n", "mean"], rate=1000))
    fewer = job.aggregating(["n", "spread"])
    assert "read again" not in check(weir, fewer)
    weir.run(fewer)
    job.assert_results(["n", "spread"])


def test_rows_in_flight_are_finished_by_the_earlier_script(weir, job):
    unaligned = {"execution.checkpointing.aligned-checkpoint-timeout": "0"}
    sql = job.aggregating(["n", "total"], rate=1000)
    process = weir.start(sql, "--verbose", parallelism=2, settings=unaligned)
    job.ledger.await_more(process, 300)
    process.wait_until(lambda: any(size for _, size in checkpoints(process)[-1:]), "rows in flight")
    process.kill()
    weir.run(job.aggregating(["n", "low", "total"]), parallelism=2)
    job.assert_results(["n", "low", "total"])


def test_added_statements_start_from_the_beginning(weir, job):
    job.run_a_little(job.counting({1: "a"}, rate=1000))
    more = job.counting({2: "b", 1: "a"}).replace(
        "END;", "INSERT INTO sessions SELECT 3, id FROM a WHERE v = 7;\nEND;"
    )
    weir.run(more)
    assert job.counts() == [(1, ROWS), (2, 300)]
    assert sorted(row["n"] for row in job.ledger.rows("sessions")) == list(range(7, ROWS, 50))


def test_swapped_statements_keep_their_own_states(weir, job):
    job.run_a_little(job.counting({1: "a WHERE k = 0", 2: "a WHERE k > 0"}, rate=1000))
    swapped = job.counting({2: "a WHERE k > 0", 1: "a WHERE k = 0"})
    assert "read again" not in check(weir, swapped)
    weir.run(swapped)
    assert job.counts() == [(1, ROWS // 3), (2, 2 * ROWS // 3)]


def test_distinct_values_are_remembered_when_a_ttl_comes_and_goes(weir, job):
    names = ["n", "kinds", "spread"]
    job.run_a_little(job.aggregating(names, rate=1000))
    job.run_a_little("SET 'table.exec.state.ttl' = '1 h';" + job.aggregating(names, rate=1000))
    weir.run(job.aggregating(names), "--keep-state")
    job.assert_results(names)


def test_closed_windows_stay_as_they_were_and_open_ones_follow_the_edit(weir):
    ledger = Ledger(weir.folder, 10_000)
    process = weir.start(ledger.sql(5000), parallelism=2)
    process.wait_until(lambda: ledger.rows("totals"), "a window")
    process.terminate()
    closed = ledger.rows("totals")
    weir.run(ledger.sql().replace("COUNT(*)", "SUM(2)"), parallelism=3)
    rest = [row for row in ledger.totals(list(range(10_000))) if row not in closed]
    expected = closed + [row | {"n": 2 * row["n"]} for row in rest]
    assert rest
    assert_same_rows(ledger.rows("totals"), expected)


@pytest.mark.parametrize("count", ["COUNT(*)", "SUM(2)"])
def test_rows_that_the_end_forced_out_do_not_come_again(weir, count):
    """The changelog's windows are fed by the same source, and do take those rows again."""

    def script(ledger, count):
        changes = FILES.replace("'json'", "'debezium-json'")
        sink = f"""CREATE TABLE changes (second BIGINT, n BIGINT)
        WITH ({changes}, 'path' = '{weir.folder}/changes'); EXECUTE"""
        insert = """INSERT INTO changes SELECT MIN(id) / 1000, COUNT(*) FROM entries
        GROUP BY TUMBLE(ts, INTERVAL '1' SECOND); END;"""
        sql = ledger.sql().replace("EXECUTE", sink).replace("END;", insert)
        return sql.replace("COUNT(*)", count)

    ledger, factor = Ledger(weir.folder, 5000), 2 if count == "SUM(2)" else 1
    weir.run(script(Ledger(weir.folder, 2500), "COUNT(*)"), parallelism=2)
    weir.run(script(ledger, count), parallelism=3)
    later = [row | {"n": factor * row["n"]} for row in ledger.totals(list(range(2500, 5000)))]
    assert_same_rows(ledger.rows("totals"), ledger.totals(list(range(2500))) + later)
    assert_same_rows(table(weir, "changes"), [{"second": s, "n": factor * 1000} for s in range(5)])


@pytest.mark.parametrize("edit", ["decoding", "place", "bound"])
def test_a_finished_job_that_reads_otherwise_repeats_no_window(weir, edit):
    def script(source, count, id_type="BIGINT"):
        return f"""
        SET 'pipeline.name' = 'counts';
        CREATE TABLE t (id {id_type}, ts AS TO_TIMESTAMP_LTZ(id, 3),
          WATERMARK FOR ts AS ts - INTERVAL '1' SECOND) WITH ({source});
        CREATE TABLE counts (n BIGINT) WITH ({FILES}, 'path' = '{weir.folder}/counts');
        INSERT INTO counts SELECT {count} FROM t GROUP BY TUMBLE(ts, INTERVAL '1' SECOND);"""

    def counts():
        return sorted(row["n"] for row in Ledger(weir.folder).rows("counts"))

    source = files(weir, monitored=False)
    deliver(weir, "a", lines(range(2500)))
    weir.run(script(source, "COUNT(*)"))
    if edit == "decoding":
        weir.run(script(source + ", 'csv.field-delimiter' = ';'", "SUM(2)", "INT"))
        assert counts() == [500, 1000, 1000]
        return
    if edit == "place":
        (weir.folder / "in").rename(weir.folder / "earlier")
        source = files(weir, path="file://{}/in/next")
        (weir.folder / "in" / "next").mkdir()
    else:
        source = files(weir)
    deliver(weir, "next/b" if edit == "place" else "b", lines([*range(2500, 2600), 4000]))
    process = weir.start(script(source, "SUM(2)"))
    process.wait_until(lambda: len(counts()) > 3, "another window")
    process.terminate()
    assert counts() == [200, 500, 1000, 1000]


def test_a_frame_reaches_back_over_the_end_of_a_finished_job(weir):
    for count in (10, 20):
        weir.run(f"""
        CREATE TABLE t (id BIGINT, ts AS TO_TIMESTAMP_LTZ(id, 0), WATERMARK FOR ts AS ts)
        WITH ({sequence(count)});
        CREATE TABLE counts (n BIGINT) WITH ({FILES}, 'path' = '{weir.folder}/counts');
        INSERT INTO counts SELECT COUNT(*) OVER (ORDER BY ts RANGE INTERVAL '1' MINUTE PRECEDING)
        FROM t;""")
    assert sorted(row["n"] for row in Ledger(weir.folder).rows("counts")) == list(range(1, 21))


# Jobs of one updating table.


def totals_job(weir, source, value="id", where="TRUE", columns="id BIGINT", rows="t"):
    changes = FILES.replace("'json'", "'debezium-json'")
    return f"""
    CREATE TABLE t ({columns}) WITH ({source});
    CREATE TABLE totals (k BIGINT, total BIGINT) WITH ({changes}, 'path' = '{weir.folder}/totals');
    INSERT INTO totals
    SELECT MOD(id, 3), SUM({value}) FROM {rows} WHERE {where} GROUP BY MOD(id, 3);
    """


def totals(weir):
    return {row["k"]: row["total"] for row in table(weir, "totals")}


def sums(ids, factor=1):
    return {k: factor * sum(id for id in ids if id % 3 == k) for k in {id % 3 for id in ids}}


def run_until(weir, sql, expected, *flags):
    process = weir.start(sql, *flags, parallelism=2)

    def agrees():
        try:
            return totals(weir) == expected
        except AssertionError:  # The files of one checkpoint appear one by one.
            return False

    process.wait_until(agrees, f"totals of {expected}")
    process.terminate()
    assert totals(weir) == expected


def sequence(count):
    return f"""'connector' = 'datagen', 'rows-per-second' = '10000000',
      'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '{count - 1}'"""


def files(weir, monitored=True, path="{}/in"):
    (weir.folder / "in").mkdir(exist_ok=True)
    options = f"'connector' = 'filesystem', 'format' = 'csv', 'path' = '{path.format(weir.folder)}'"
    return options + (", 'source.monitor-interval' = '20 ms'" if monitored else "")


def lines(ids):
    return "".join(f"{id}\n" for id in ids).encode()


def deliver(weir, name, data):
    (weir.folder / "next").write_bytes(data)
    (weir.folder / "next").rename(weir.folder / "in" / name)


def test_a_finished_job_is_corrected_and_goes_on_when_it_has_more_rows(weir):
    weir.run(totals_job(weir, sequence(100)))
    weir.run(totals_job(weir, sequence(100), where="MOD(id, 3) > 0"))
    assert totals(weir) == sums([id for id in range(100) if id % 3])
    weir.run(totals_job(weir, sequence(200), "2 * id"), parallelism=2)
    assert totals(weir) == sums(range(200), 2)


def test_values_are_read_again(weir):
    rows = "(VALUES (1), (2), (4)) AS v (id)"
    weir.run(totals_job(weir, sequence(1), rows=rows))
    weir.run(totals_job(weir, sequence(1), "3 * id", rows=rows))
    assert totals(weir) == sums([1, 2, 4], 3)
    weir.run(totals_job(weir, sequence(1), rows=rows.replace("(4)", "(5), (6)")))
    assert totals(weir) == sums([1, 2, 5, 6])


def test_random_values_come_again_but_not_the_time(weir):
    source = sequence(500) + ", 'fields.r.min' = '1', 'fields.r.max' = '999'"
    columns = "id BIGINT, r BIGINT, a ARRAY<STRING>, now_ts TIMESTAMP(3)"
    value = "r + ASCII(a[2])"
    weir.run(totals_job(weir, source, value, columns=columns), parallelism=2)
    before = totals(weir)
    weir.run(totals_job(weir, source, f"2 * ({value})", columns=columns), parallelism=3)
    assert totals(weir) == {k: 2 * total for k, total in before.items()}
    log = weir.run(totals_job(weir, source, "HOUR(now_ts)", columns=columns), expect=1).log
    assert 'column "now_ts" of source "t" had values from the clock' in log


def test_files_are_read_again_as_far_as_they_were_read(weir):
    source = files(weir)
    deliver(weir, "plain", lines(range(100)))
    deliver(weir, "packed.gz", gzip.compress(lines(range(100, 200))))
    deliver(weir, "growing", lines(range(200, 300)))
    run_until(weir, totals_job(weir, source), sums(range(300)))

    with (weir.folder / "in" / "growing").open("ab") as file:
        file.write(lines(range(300, 400)))
    deliver(weir, "new", lines(range(400, 500)))
    assert "read again" not in check(weir, totals_job(weir, files(weir, path="file://{}/in/")))
    assert 'read again source "t": 300 records' in check(weir, totals_job(weir, source, "2 * id"))
    run_until(weir, totals_job(weir, source, "2 * id"), sums(range(500), 2))

    pattern = ", 'source.path.regex-pattern' = '.*/(plain|new)'"
    run_until(weir, totals_job(weir, source + pattern), sums([*range(100), *range(400, 500)]))


def test_a_finished_job_goes_on_when_its_folder_is_monitored(weir):
    bounded = files(weir, monitored=False)
    deliver(weir, "a", lines(range(10)))
    weir.run(totals_job(weir, bounded))
    deliver(weir, "b", lines(range(10, 20)))
    run_until(weir, totals_job(weir, files(weir), "2 * id"), sums(range(20), 2))


@pytest.mark.parametrize("fate", ["deleted", "replaced", "cut"])
def test_a_file_that_is_gone_is_named_and_nothing_is_touched(weir, fate):
    source = files(weir)
    deliver(weir, "a", lines(range(10)))
    deliver(weir, "b", lines(range(10, 20)))
    run_until(weir, totals_job(weir, source), sums(range(20)))
    path = weir.folder / "in" / "a"
    if fate == "deleted":
        path.unlink()
    else:
        path.write_bytes(lines(range(5) if fate == "cut" else range(50, 70)))
    before = sorted(weir.checkpoints.iterdir())
    edited = totals_job(weir, source, "2 * id")
    assert "impossible" in check(weir, edited, expect=1)
    log = weir.run(edited, expect=1).log
    assert f'file "{path}" was read, and has since been' in log
    assert fate in log
    assert sorted(weir.checkpoints.iterdir()) == before

    path.unlink(missing_ok=True)
    run_until(weir, edited, sums(range(10, 20), 2), "--accept-state-loss")


def test_a_file_that_was_replaced_while_the_job_ran_is_gone_too(weir):
    source = files(weir)
    deliver(weir, "a", lines(range(10)))
    run_until(weir, totals_job(weir, source), sums(range(10)))
    deliver(weir, "a", lines(range(10, 20)))
    run_until(weir, totals_job(weir, source), sums(range(20)))
    log = weir.run(totals_job(weir, source, where="id > 0"), expect=1).log
    assert "has since been replaced" in log
    assert "--keep-state" in log

    deliver(weir, "b", lines(range(20, 30)))
    expected = sums([*range(20), *range(25, 30)])
    run_until(weir, totals_job(weir, source, where="id >= 25"), expected, "--keep-state")


@pytest.mark.parametrize("packed", [False, True])
def test_a_rebuild_of_half_read_files_survives_kills_and_rescales(weir, packed):
    count = 300_000
    source = files(weir, monitored=False)
    for part in range(3):
        data = lines(range(part, count, 3))
        deliver(weir, f"part-{part}", gzip.compress(data, 1) if packed else data)
    often = {"execution.checkpointing.interval": "10 ms"}
    # Work for each row, so that a run lasts for several checkpoints.
    slowly = "CHAR_LENGTH(SHA512(REPEAT(CAST(id AS STRING), 20))) > 0"

    def kill_after(sql, parallelism, since, checkpoint_count):
        process = weir.start(sql, "--verbose", parallelism=parallelism, settings=often)
        pattern = since + r"(.*\n)+?.*checkpoint \d+ took" * checkpoint_count
        process.wait_until(lambda: re.search(pattern, process.log), "checkpoints")
        process.kill(expect=None)

    kill_after(totals_job(weir, source, where=slowly), 2, "", 8)
    edited = totals_job(weir, source, "2 * id", slowly)
    kill_after(edited, 1, "rebuilding", 2)
    kill_after(edited, 3, "resuming", 2)
    weir.run(edited, parallelism=2)
    assert totals(weir) == sums(range(count), 2)


def test_a_rebuild_shows_how_far_it_has_come(weir):
    source = sequence(500_000)
    weir.run(totals_job(weir, source))
    # So much work for each row that it is still under way, and no row passes.
    slowly = "SHA512(REPEAT(CAST(id AS STRING), 4000)) = ''"
    process = weir.start(totals_job(weir, source, where=slowly), "--listen", 0, parallelism=1)
    status = await_status(weir, process, lambda status: status["rebuild_left_ms"])
    assert (status["phase"], status["rebuild_step"]) == ("rebuilding", "reading")
    assert not status["ready"]
    assert 0 <= status["rebuild_percent"] < 100
    assert codes(status) == ["rebuilding"]

    metrics = Site(process).metrics()
    assert (metrics["weir_rebuilding"], metrics["weir_ready"]) == (1, 0)
    assert 0 <= metrics["weir_rebuild_done_ratio"] < 1
    assert metrics["weir_rebuild_left_seconds"] > 0
    process.wait_for_log(r"reading the input again, \d+% done")
