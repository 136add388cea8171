"""Checkpoints and savepoints of every format version still resume; a newer one is refused."""

import json
import shutil
import struct
from collections import Counter
from pathlib import Path

import pytest

from weirdev import ROOT

VERSIONS = sorted(path for path in (ROOT / "tests/formats").iterdir() if path.name.isdigit())
JOBS = sorted(path.parent for path in (ROOT / "tests/formats").glob("[0-9]*/job.sql"))
STORE = {"execution.checkpointing.dir": "store"}

each_version = pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)


def final_tables(folder):
    """Takes the sinks' rows away, with each changelog folded."""
    rows = Counter()
    for path in folder.glob("*/[!._]*"):
        for row in map(json.loads, path.read_text().splitlines()):
            change = -1 if row.get("op") == "d" else 1
            rows[path.parent.name, str(row.get("after") or row.get("before") or row)] += change
    shutil.rmtree(folder)
    return {row: count for row, count in rows.items() if count}


@pytest.mark.parametrize("version", JOBS, ids=lambda path: path.name)
@pytest.mark.parametrize("kind", ["crashed", "saved"])
def test_it_resumes_to_the_result_of_an_unbroken_run(weir, version, kind):
    sql = (version / "job.sql").read_text().replace("${RATE}", "1000000")
    out = Path(f"/tmp/weir-format-{version.name}")  # A file sink's state names its folder.
    shutil.rmtree(out, ignore_errors=True)
    weir.run(sql)
    expected = final_tables(out)
    assert len({sink for sink, _ in expected}) == sql.count("INSERT INTO")

    shutil.copytree(version / kind, weir.folder, dirs_exist_ok=True)
    shutil.move(weir.folder / out.name, out)
    flags = ["--from", "./savepoint"] if kind == "saved" else []
    log = weir.run(sql, *flags, parallelism=3, settings=STORE).log
    assert "read 300 rows" not in log
    assert ("bytes in flight" in log) == (kind == "crashed")
    assert final_tables(out) == expected


@each_version
def test_its_outbox_and_offsets_still_open(kafka, weir, version):
    shutil.copytree(version / "kafka", weir.folder, dirs_exist_ok=True)
    source, sink = (kafka.create_topic(f"format-{version.name}-{end}") for end in ("in", "out"))
    sql = (version / "kafka.sql").read_text().replace("${BROKER}", kafka.address)
    job = weir.start(sql, "--accept-duplicates", "--reset-topic", source, settings=STORE)
    job.wait_until(lambda: len(kafka.rows(sink)) >= 100, "the rows of the outbox")
    job.terminate()
    assert [row["id"] for row in kafka.rows(sink)] == list(range(100))


def test_states_that_the_release_ran_without_are_rebuilt(weir):
    """It kept neither the rows of a keyed Debezium table, nor the values that RAND() gave."""
    shutil.copytree(ROOT / "tests/formats/1-keyed", weir.folder, dirs_exist_ok=True)
    out = Path("/tmp/weir-format-1-keyed")
    shutil.rmtree(out, ignore_errors=True)
    shutil.move(weir.folder / out.name, out)

    def changes(sink):
        lines = (line for path in out.glob(f"{sink}/[!._]*") for line in path.open())
        return [(row["op"], row["after"] or row["before"]) for row in map(json.loads, lines)]

    samples = changes("samples")
    (weir.folder / "in/second").write_text('{"op": "d", "before": {"id": 2}}\n')
    job = weir.start((weir.folder / "keyed.sql").read_text(), settings=STORE)
    job.wait_until(lambda: ("c", {"body": "a", "total": 1}) in changes("totals"), "the delete")
    job.terminate()
    assert [(op, row["id"]) for op, row in changes("samples") if (op, row) not in samples] == [
        ("d", 2)
    ]
    totals = {row: count for (sink, row), count in final_tables(out).items() if sink == "totals"}
    assert totals == {str({"body": "a", "total": 1}): 1, str({"body": "b", "total": 400}): 1}


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def test_a_newer_version_is_refused_by_number(weir):
    shutil.copytree(VERSIONS[-1] / "saved", weir.folder, dirs_exist_ok=True)
    manifest = weir.folder / "savepoint/savepoint"
    data = bytearray(manifest.read_bytes())
    struct.pack_into("<I", data, 8, 77)
    struct.pack_into("<I", data, 44, crc32c(data[:44]))
    manifest.write_bytes(data)
    process = weir.spawn("savepoint", "verify", "savepoint")
    process.wait(expect=1)
    assert "format version 77" in process.log
