"""State that outgrows memory: what its checkpoints cost, how much memory it takes, and that it
comes back exactly. The soak tests are the same at full size, and print their figures."""

import random
import re
import shutil
import statistics
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

MIB = 1 << 20
NOTE_BYTES = 200  # Random characters, which are most of a key's state.
PARALLELISM = 2

JOB = """
CREATE TABLE stock (id BIGINT, note STRING) WITH (
  'connector' = 'datagen', 'rows-per-second' = '1000000000', 'scan.parallelism' = '1',
  'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '{key_count}',
  'fields.note.length' = '{note_bytes}'
);
CREATE TABLE touches (id BIGINT) {touches};
CREATE TABLE counts (id BIGINT, n BIGINT, note_length INT) {counts};

INSERT INTO counts
SELECT id, n, CHAR_LENGTH(note) FROM (
  SELECT id, COUNT(*) AS n, MAX(note) AS note
  FROM (SELECT id, note FROM stock UNION ALL SELECT id, '' FROM touches)
  GROUP BY id
) WHERE n > 1 OR id = {key_count};
"""

WINDOWS = """
CREATE TABLE visits (id BIGINT, t AS TO_TIMESTAMP_LTZ(id / 1000, 3), WATERMARK FOR t AS t) WITH (
  'connector' = 'datagen', 'rows-per-second' = '1000000000', 'scan.parallelism' = '1',
  'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '10000000'
);
CREATE TABLE sample (id BIGINT, n BIGINT) WITH ('connector' = 'print');

INSERT INTO sample
SELECT id, COUNT(*) FROM TABLE(TUMBLE(TABLE visits, DESCRIPTOR(t), INTERVAL '1' HOUR))
GROUP BY id, window_start, window_end
HAVING COUNT(*) <> 1 OR MOD(id, 1000) = 0;
"""


def peak_memory_bytes(job):
    """0 if the job has just ended."""
    status = Path(f"/proc/{job.pid}/status").read_text()
    found = re.search(r"VmHWM:\s+(\d+) kB", status)
    return int(found[1]) * 1024 if found else 0


def files_in(folder):
    found = {}
    for path in Path(folder).rglob("*"):
        with suppress(FileNotFoundError):  # The job removes files meanwhile.
            if path.is_file():
                found[path] = path.stat()
    return found


class Counts:
    """A job that fills its state from a generator, and then counts the touches of each key."""

    def __init__(self, kafka, weir, state_bytes, memory):
        self.kafka, self.weir, self.memory = kafka, weir, memory
        self.key_count = state_bytes // NOTE_BYTES
        self.local = weir.folder / f"local-{state_bytes}"
        self.store = weir.folder / f"store-{state_bytes}"
        self.touches, counts = kafka.topic("touches"), kafka.topic("counts")
        self.sql = JOB.format(
            key_count=self.key_count,
            note_bytes=NOTE_BYTES,
            touches=kafka.table(self.touches),
            counts=kafka.table(counts, {"format": "debezium-json"}),
        )
        self.reader = kafka.reader(counts)
        self.random = random.Random(state_bytes)
        self.expected = Counter({self.key_count: 1})
        self.committed = {}

    def start(self, parallelism=PARALLELISM):
        settings = {
            "execution.checkpointing.dir": self.store,
            "state.backend.rocksdb.localdir": self.local,
        }
        flags = ["--verbose", "--memory", self.memory]
        self.job = self.weir.start(self.sql, *flags, parallelism=parallelism, settings=settings)

    def touch(self, count):
        ids = self.random.sample(range(1, self.key_count), count)
        for id in ids:
            self.expected[id] = self.expected.get(id, 1) + 1
        self.kafka.produce(self.touches, [{"id": id} for id in ids])

    def follow(self):
        """Each count must be committed once, in order."""
        self.reader.poll()
        for row in (change["after"] for change in self.reader.rows if change["after"]):
            first = 0 if row["id"] == self.key_count else 1
            assert row["n"] == self.committed.get(row["id"], first) + 1
            assert row["note_length"] == NOTE_BYTES
            self.committed[row["id"]] = row["n"]
        self.reader.records.clear()
        return self.committed == self.expected

    def await_counts(self):
        self.job.wait_until(self.follow, "the counts", timeout_s=3600)

    def checkpoints_ms(self):
        return [float(ms) for ms in re.findall(r"checkpoint \d+ took ([\d.]+) ms", self.job.log)]

    def await_rest(self, quiet_s):
        """An idle job takes no checkpoints once it has renewed its base."""

        def is_quiet():
            count = len(self.checkpoints_ms())
            time.sleep(quiet_s)
            return len(self.checkpoints_ms()) == count

        self.job.wait_until(is_quiet, "the checkpoints to cease", timeout_s=600)

    def measure_change(self):
        """The bytes that 1,000 changed keys add to the store, and their longest checkpoint."""
        before, count = files_in(self.store), len(self.checkpoints_ms())
        self.touch(1000)
        self.await_counts()
        self.await_rest(0.15)
        added = sum(s.st_size for path, s in files_in(self.store).items() if path not in before)
        return added, max(self.checkpoints_ms()[count:])

    def store_bytes(self):
        return sum(stat.st_size for stat in files_in(self.store).values())

    def peak_memory_bytes(self):
        return peak_memory_bytes(self.job)


def check_cost(counts, state_bytes, rounds):
    counts.start()
    counts.await_counts()
    counts.await_rest(1)
    added, took_ms = zip(*(counts.measure_change() for _ in range(rounds)), strict=True)
    print(
        f"\n{state_bytes // MIB} MiB of state in {counts.memory}: 1,000 changed keys write "
        f"{statistics.median(added):,.0f} bytes (at most {max(added):,}) in "
        f"{statistics.median(took_ms):.1f} ms; the store holds {counts.store_bytes() // MIB} MiB; "
        f"memory peaked at {counts.peak_memory_bytes() // MIB} MiB"
    )
    # A median, since now and then a checkpoint also carries a step of a renewal.
    assert 1000 * NOTE_BYTES < statistics.median(added) < 1_000_000
    assert state_bytes * 0.9 < counts.store_bytes() < state_bytes * 4


def test_spilled_counts_are_cheap_to_save_and_come_back_exactly(kafka, weir):
    counts = Counts(kafka, weir, 30 * MIB, "32MiB")
    check_cost(counts, 30 * MIB, rounds=3)
    for parallelism, loses_disk in [(2, False), (2, True), (3, False)]:
        counts.touch(5000)  # The kill falls among evictions that no checkpoint holds.
        time.sleep(counts.random.uniform(0, 0.1))
        counts.job.kill()
        stored = {stat.st_ino for stat in files_in(counts.store).values()}
        if loses_disk:
            shutil.rmtree(counts.local)
        counts.start(parallelism)
        counts.touch(10)
        counts.await_counts()
        if parallelism == PARALLELISM and not loses_disk:
            assert stored & {stat.st_ino for stat in files_in(counts.local).values()}
    counts.job.terminate()
    counts.reader.catch_up()
    assert counts.follow()


@pytest.mark.soak
@pytest.mark.parametrize("state_bytes", [2 * MIB, 2048 * MIB])
def test_a_checkpoint_of_much_cached_state_costs_no_more(kafka, weir, state_bytes):
    check_cost(Counts(kafka, weir, state_bytes, "12GiB"), state_bytes, rounds=15)


@pytest.mark.soak
def test_ten_million_open_windows_fit_the_budget(weir):
    started, peaks = time.monotonic(), []
    job = weir.start(WINDOWS, "--memory", "256MiB", parallelism=PARALLELISM)

    def has_ended():
        if job.exit_code is not None:
            return True
        peaks.append(peak_memory_bytes(job))
        return False

    job.wait_until(has_ended, "the end", timeout_s=900)
    job.wait()
    print(
        f"\nten million windows in 256MiB took {time.monotonic() - started:.0f} s; "
        f"memory peaked at {max(peaks) // MIB} MiB"
    )
    rows = [(int(id), int(n)) for id, n in re.findall(r"\+I\[(\d+), (\d+)\]", job.stdout)]
    assert sorted(rows) == [(id, 1) for id in range(1000, 10_000_001, 1000)]
    assert max(peaks) <= 1.25 * 256 * MIB


@pytest.mark.soak
def test_state_of_sixteen_times_the_budget(kafka, weir):
    counts = Counts(kafka, weir, 4096 * MIB, "256MiB")
    check_cost(counts, 4096 * MIB, rounds=15)
    assert counts.peak_memory_bytes() <= 1.25 * 256 * MIB
    for parallelism in (PARALLELISM, PARALLELISM + 1):
        counts.job.kill()
        started = time.monotonic()
        counts.start(parallelism)
        counts.touch(1000)
        counts.await_counts()
        print(
            f"restored at parallelism {parallelism} in {time.monotonic() - started:.1f} s; "
            f"memory peaked at {counts.peak_memory_bytes() // MIB} MiB"
        )
        assert counts.peak_memory_bytes() <= 1.25 * 256 * MIB
