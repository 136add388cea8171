"""Sessions that format 1 stored in local time resume as the instants that they were."""

from datetime import datetime, timedelta

import pytest

from weirdev import ROOT

FOLDER = ROOT / "tests/formats/local-sessions"
FIRST_ROW = datetime.fromisoformat("2024-07-03 05:46:40")  # In New York.


@pytest.mark.parametrize("parallelism", [1, 3])
def test_they_grow_and_close_as_in_an_unbroken_run(weir, parallelism):
    sql = (FOLDER / "job.sql").read_text().replace("${RATE}", "1000000")
    job = weir.run(sql, "--from", FOLDER / "savepoint", parallelism=parallelism)
    assert "read 99 rows" in job.log

    expected = []
    for burst in range(5):
        for key in range(2):
            start = FIRST_ROW + timedelta(minutes=100 * burst + key)
            end = start + timedelta(minutes=38 + 30)
            expected.append(f"+I[{key}, {start.isoformat()}, {end.isoformat()}, 20]")
    rows = [line.split("> ")[-1] for line in job.stdout.splitlines()]
    assert sorted(rows) == sorted(expected)
