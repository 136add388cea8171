"""The file sink's one committer: across workers, and for what the release left uncommitted."""

import shutil
from pathlib import Path

from test_files import OFTEN, WATCHING, deliver, hidden, ids, table
from weirdev import ROOT
from weirdev.process import LOOPBACK, free_ports

BY_THE_HOUR = {
    "sink.partition-commit.policy.kind": "success-file",
    "sink.partition-commit.trigger": "partition-time",
    "sink.partition-commit.delay": "1 h",
    "partition.time-extractor.timestamp-pattern": "2025-01-01 $h:00:00",
}


def marked(folder):
    return sorted(path.parent.name for path in (folder / "out").rglob("_SUCCESS"))


def test_a_partition_is_marked_after_the_files_of_every_worker(weir):
    folder, per_hour = weir.folder, 40
    columns = "id INT, h STRING"
    sql = (
        table("a", f"{columns}, t TIMESTAMP(3), WATERMARK FOR t AS t", folder / "in", WATCHING)
        + table("b", columns, folder / "out", BY_THE_HOUR, "h")
        + """INSERT INTO b SELECT id, h
             FROM TABLE(TUMBLE(TABLE a, DESCRIPTOR(t), INTERVAL '1' MINUTE))
             GROUP BY id, h, window_start, window_end;"""
    )

    def deliver_hour(hour):
        rows = [
            {"id": hour * per_hour + n, "h": hour, "t": f"2025-01-01 {hour}:{10 + n}:00"}
            for n in range(per_hour)
        ]
        deliver(folder, str(hour), rows)

    def start_worker():
        address = f"{LOOPBACK}:{free_ports(1)[0]}"
        return weir.start(sql, "--address", address, parallelism=2, settings=OFTEN)

    def await_marker(job, hour):
        job.wait_until(lambda: f"h={hour}" in marked(folder), "the marker")
        assert ids(folder) == list(range(10 * per_hour, (hour + 1) * per_hour))
        assert f"h={hour + 1}" not in marked(folder)

    (folder / "in").mkdir()
    first = start_worker()
    first.wait_for_log("coordinating 1 ")
    second = start_worker()
    second.wait_for_log("joined as worker 2")
    deliver_hour(10)
    first.wait_until(lambda: len(hidden(folder)) == 2, "a file from each worker")
    deliver_hour(11)
    await_marker(first, 10)

    first.kill()
    second.wait_for_log("coordinating 1 ")
    deliver_hour(12)
    second.wait_until(lambda: "h=11" in marked(folder), "the marker")
    assert ids(folder) == list(range(10 * per_hour, 12 * per_hour))
    second.terminate()


def test_what_format_1_had_not_published_or_marked_is(weir):
    stored = ROOT / "tests/formats/1-sinks"
    folder = Path("/tmp/weir-format-1-sinks")  # A file sink's state names its folder.
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(stored / "files" / folder.name, folder)
    shutil.copytree(stored / "files/store", weir.folder / "store")
    sql = (stored / "files.sql").read_text().replace("${RATE}", "1000000")
    log = weir.run(sql, parallelism=2, settings={"execution.checkpointing.dir": "store"}).log
    assert "read 60 rows" not in log
    assert ids(folder) == list(range(60))
    assert marked(folder) == sorted(f"p={p}" for p in range(12))
    assert not hidden(folder)
    shutil.rmtree(folder)
