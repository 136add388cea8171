"""A stateful job that needs no Kafka: numbered rows in, and copies and window totals to files."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from harness.topics import assert_same_rows
from harness.weir import WeirProcess

ACCOUNTS = 7
WINDOW = 1000  # Rows, which are a millisecond apart.

JOB = """
CREATE TABLE entries (
  id BIGINT, ts AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND
) WITH (
  'connector' = 'datagen', 'rows-per-second' = '{rows_per_s}',
  'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '{last}'
);
CREATE TABLE copies (id BIGINT) WITH ({files}, 'path' = '{folder}/copies');
CREATE TABLE totals (lowest BIGINT, account BIGINT, n BIGINT)
WITH ({files}, 'path' = '{folder}/totals');

EXECUTE STATEMENT SET
BEGIN
  INSERT INTO copies SELECT id FROM entries;
  INSERT INTO totals
  SELECT MIN(id), MOD(id, {accounts}), COUNT(*)
  FROM TABLE(TUMBLE(TABLE entries, DESCRIPTOR(ts), INTERVAL '1' SECOND))
  GROUP BY window_start, window_end, MOD(id, {accounts});
END;
"""

FILES = """'connector' = 'filesystem', 'format' = 'json',
  'sink.rolling-policy.rollover-interval' = '99 ms',
  'sink.rolling-policy.check-interval' = '9 ms'"""


class Ledger:
    """The script, and what it has committed under `folder`."""

    def __init__(self, folder: Path, row_count: int = 20_000) -> None:
        self.folder, self.row_count = folder, row_count

    def sql(self, rows_per_s: int = 1_000_000) -> str:
        return JOB.format(
            rows_per_s=rows_per_s,
            last=self.row_count - 1,
            folder=self.folder,
            files=FILES,
            accounts=ACCOUNTS,
        )

    def rows(self, sink: str) -> list[Any]:
        files = [path for path in (self.folder / sink).glob("*") if path.name[0] not in "._"]
        return [json.loads(line) for path in files for line in path.read_text().splitlines()]

    def ids(self) -> list[int]:
        return sorted(row["id"] for row in self.rows("copies"))

    def await_more(self, job: WeirProcess, count: int = 1) -> None:
        target = len(self.ids()) + count
        job.wait_until(lambda: len(self.ids()) >= target, f"{target} committed rows")

    def totals(self, ids: list[int]) -> list[dict[str, int]]:
        """What the windows of these rows come to."""
        counts = Counter((id // WINDOW, id % ACCOUNTS) for id in ids)
        firsts = {(id // WINDOW, id % ACCOUNTS): id for id in sorted(ids, reverse=True)}
        return [{"lowest": firsts[key], "account": key[1], "n": n} for key, n in counts.items()]

    def assert_exact(self) -> None:
        everything = list(range(self.row_count))
        assert_same_rows(self.ids(), everything)
        assert_same_rows(self.rows("totals"), self.totals(everything))


def checkpoints(job: WeirProcess) -> list[tuple[float, int]]:
    """The milliseconds and bytes in flight of each checkpoint in a --verbose job's log."""
    found = re.findall(r"checkpoint \d+ took ([\d.]+) ms .* (\d+) in flight", job.log)
    return [(float(took_ms), int(in_flight)) for took_ms, in_flight in found]
