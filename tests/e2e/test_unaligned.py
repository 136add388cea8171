"""Barriers overtake rows that queue behind a slow operator, and such checkpoints restore anyhow."""

import pytest

from harness import assert_same_rows
from harness.ledger import FILES, Ledger, checkpoints

ROW_COUNT = 40_000
SECRET = "not-for-the-store"

# Deduplication brings a shuffle, and the slow hash comes after it.
JOB = """
-- A comment may say anything: {secret}
CREATE TABLE numbers (id BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '100000000',
  'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '{last}');
CREATE TABLE unused (id BIGINT) WITH ('connector' = 'kafka', 'topic' = 't', 'format' = 'json',
  'properties.bootstrap.servers' = '127.0.0.1:1', 'properties.sasl.password' = '{secret}');
CREATE TABLE copies (id BIGINT) WITH ({files}, 'path' = '{folder}/copies');
CREATE TABLE more (id BIGINT) WITH ({files}, 'path' = '{folder}/more');
CREATE VIEW stamped AS SELECT id, PROCTIME() AS seen FROM numbers;

INSERT INTO copies
SELECT id FROM (SELECT id, ROW_NUMBER() OVER (PARTITION BY id ORDER BY seen) AS n FROM stamped)
WHERE n = 1 AND SHA256(REPEAT(CAST(id + n AS STRING), {work})) <> 'it''s not';
"""
ANOTHER_STATEMENT = "INSERT INTO more SELECT id FROM numbers WHERE id < 0;"
OVERTAKE_AT_ONCE = {"execution.checkpointing.aligned-checkpoint-timeout": 0}


def script(weir, work):
    return JOB.format(secret=SECRET, last=ROW_COUNT - 1, files=FILES, folder=weir.folder, work=work)


def crash_with_rows_in_flight(weir):
    job = weir.start(script(weir, 5000), "--verbose", parallelism=2, settings=OVERTAKE_AT_ONCE)
    job.wait_until(lambda: any(size for _, size in checkpoints(job)), "rows in flight")
    job.kill()


@pytest.mark.parametrize("parallelism", [1, 2, 3])
def test_rows_in_flight_are_replayed_at_any_parallelism(weir, parallelism):
    crash_with_rows_in_flight(weir)
    log = weir.run(script(weir, 1), parallelism=parallelism).log
    assert "bytes in flight at parallelism 2" in log
    assert_same_rows(Ledger(weir.folder).ids(), range(ROW_COUNT))


def test_an_edited_job_replays_them_with_the_earlier_plan_which_holds_no_secret(weir):
    crash_with_rows_in_flight(weir)
    assert not any(SECRET.encode() in path.read_bytes() for path in weir.checkpoints.iterdir())
    edited = script(weir, 1) + ANOTHER_STATEMENT

    # No statement reads the table that has it, so the earlier script does not need it.
    without_secret = edited.replace("properties.sasl.password", "properties.client.id")
    assert "through the earlier plan" in weir.run(without_secret, parallelism=2).log
    assert_same_rows(Ledger(weir.folder).ids(), range(ROW_COUNT))
