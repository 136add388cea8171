"""Dead letters can go to a table of any connector."""

import base64
import json

import pytest

from test_files import OFTEN, WATCHING, deliver, ids, table

POLICY = {"weir.bad-records": "dead-letter", "weir.dead-letter.table": "rejects"}
COLUMNS = "reason STRING, content STRING, origin STRING, record_text STRING, record_value BYTES"


def job_sql(folder, rejects, reading=None):
    """A row can be bad as it is decoded, and again after a shuffle."""
    return (
        table("a", "id INT, n STRING", folder / "in", reading)
        + table("b", "id INT, n INT", folder / "out")
        + rejects
        + """INSERT INTO b SELECT id, CAST(n AS INT) FROM (
               SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY PROCTIME()) AS r FROM a)
             WHERE r = 1;"""
    )


def deliver_hundred(folder, start):
    numbers = range(start, start + 100)
    rows = [
        {"id": f"x{n}" if n % 10 == 3 else n, "n": "?" if n % 10 == 7 else "1"} for n in numbers
    ]
    deliver(folder, str(start), rows)


def assert_exact(folder, letters, count):
    assert ids(folder) == [n for n in range(count) if n % 10 not in (3, 7)]
    by_id = {json.loads(letter["record_text"])["id"]: letter for letter in letters}
    assert len(by_id) == len(letters)
    assert set(by_id) == {f"x{n}" for n in range(3, count, 10)} | set(range(7, count, 10))
    record, row = by_id["x3"], by_id[7]
    assert (record["content"], row["content"], row["origin"]) == ("record", "row", None)
    assert record["origin"].endswith("line 4")
    assert base64.b64decode(record["record_value"]).decode() == record["record_text"]
    assert "cannot cast '?'" in row["reason"]


def test_files_take_each_letter_once_through_a_kill_and_a_rescale(weir):
    folder = weir.folder
    rejects = table("rejects", COLUMNS, folder / "dead")
    deliver_hundred(folder, 0)
    job = weir.start(job_sql(folder, rejects, WATCHING), parallelism=2, settings=POLICY | OFTEN)
    job.wait_until(lambda: len(list(folder.glob("dead/.part-*"))) >= 2, "letters from two tasks")
    deliver_hundred(folder, 100)
    job.kill()
    weir.run(job_sql(folder, rejects), parallelism=3, settings=POLICY)
    lines = [line for path in folder.glob("dead/*") for line in path.read_text().splitlines()]
    assert_exact(folder, [json.loads(line) for line in lines], 200)
    assert not list(folder.glob("dead/.part-*"))


def test_a_kafka_table_takes_them_in_its_format(kafka, weir):
    topic = kafka.topic("dead")
    deliver_hundred(weir.folder, 0)
    rejects = f"CREATE TABLE rejects ({COLUMNS}) {kafka.table(topic)};"
    weir.run(job_sql(weir.folder, rejects), parallelism=2, settings=POLICY)
    assert_exact(weir.folder, kafka.rows(topic), 100)


@pytest.mark.parametrize(
    ("name", "columns", "error"),
    [
        ("rejects", "why STRING", 'no column "why"'),
        ("rejects", "record_value STRING", "nullable BYTES"),
        ("reject", "reason STRING", '"reject"'),
        ("a", "reason STRING", "the job also uses"),
    ],
)
def test_a_table_that_cannot_take_them_is_refused(weir, name, columns, error):
    sql = job_sql(weir.folder, table("rejects", columns, weir.folder / "dead"))
    assert error in weir.run(sql, settings=POLICY | {"weir.dead-letter.table": name}, expect=2).log
