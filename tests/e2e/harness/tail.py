"""Jobs that print what they read, for tests of sources that need no Kafka sink."""

import re

from harness.weir import WeirProcess

PRINT = "WITH ('connector' = 'print')"


def print_job(table: str, columns: str = "id INT") -> str:
    """Prints every row of the table with this WITH clause."""
    plain = re.sub(r" METADATA( FROM '[^']*')?( VIRTUAL)?", "", columns)
    return f"""
        CREATE TABLE source ({columns}) {table};
        CREATE TABLE printed ({plain}) {PRINT};
        INSERT INTO printed SELECT * FROM source;"""


def printed(job: WeirProcess) -> list[str]:
    """Each row so far, as `+I[1, a]`, without the subtask that printed it."""
    return re.findall(r"[+-][IUD]\[.*\]$", job.stdout, re.MULTILINE)


def printed_ids(job: WeirProcess) -> list[int]:
    """The first column of each row so far, sorted."""
    return sorted(int(re.split(r"[,\]]", row[3:])[0]) for row in printed(job))


def wait_for_rows(job: WeirProcess, count: int) -> None:
    job.wait_until(lambda: len(printed(job)) >= count, f"{count} printed rows")


def ids(first: int, end: int) -> list[dict[str, int]]:
    return [{"id": i} for i in range(first, end)]
