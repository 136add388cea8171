"""Prepares a case's script, and reads and compares the table that it leaves."""

import json
import re
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Any

parse = json.JSONDecoder(parse_int=Decimal, parse_float=Decimal).decode


class CaseError(Exception):
    """The first reason why a case does not pass."""


def canonical(value: Any) -> str:
    """JSON text that is equal for equal values, whatever the key order or number spelling."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{canonical(k)}:{canonical(value[k])}" for k in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(canonical, value)) + "]"
    if isinstance(value, Decimal):
        return re.sub(r"(\.\d*[1-9])0+$|\.0+$", r"\1", f"{value:f}") if value else "0"
    return json.dumps(value, ensure_ascii=False)


def read_rows(path: Path) -> list[Any]:
    try:
        return [parse(line.decode()) for line in path.read_bytes().splitlines()]
    except ValueError as error:
        raise CaseError(f"{path.name} is not JSON lines in UTF-8: {error}") from None


def sink_ddl(script: str) -> str:
    return next((statement for statement in script.split(";") if "'${OUT}'" in statement), "")


def changes(event: Any) -> list[tuple[str, int]]:
    """One debezium-json event as (row, +1 or -1) pairs."""
    sides = {"c": ["after"], "r": ["after"], "d": ["before"], "u": ["before", "after"]}
    used = sides.get(str(event.get("op")), []) if isinstance(event, dict) else []
    if not used or not all(isinstance(event.get(side), dict) for side in used):
        raise CaseError(f"not a debezium-json event: {canonical(event)}")
    return [(canonical(event[side]), 1 if side == "after" else -1) for side in used]


def final_table(out: Path, script: str) -> Counter[str]:
    files = [
        read_rows(path)
        for path in sorted(out.rglob("*"))
        if path.is_file() and not any(part[0] in "._" for part in path.relative_to(out).parts)
    ]
    if "'debezium-json'" not in sink_ddl(script):
        return Counter(canonical(row) for rows in files for row in rows)
    logs = [[change for event in events for change in changes(event)] for events in files]
    table = Counter(row for log in logs for row, sign in log if sign > 0)
    # Files have no order among them: a delete may use an insert from any other file,
    # but from its own file only an earlier one.
    for log in logs:
        unread = Counter(row for row, sign in log if sign > 0)
        for row, sign in log:
            if sign < 0 and table[row] <= unread[row]:
                raise CaseError(f"delete of an absent row {row}")
            (unread if sign > 0 else table)[row] -= 1
    return +table


def close(want: Any, got: Any, doubles: set[str], loose: bool = False) -> bool:
    """Equality, but within 1e-12 relative below the keys named in doubles."""
    if isinstance(want, dict) and isinstance(got, dict):
        return want.keys() == got.keys() and all(
            close(want[k], got[k], doubles, k in doubles) for k in want
        )
    if loose and isinstance(want, Decimal) and isinstance(got, Decimal):
        return abs(want - got) <= abs(want) * Decimal("1e-12")
    return canonical(want) == canonical(got)


def compare(want: Counter[str], got: Counter[str], script: str) -> None:
    doubles = set(re.findall(r"(?i)(\w+)`?\s+DOUBLE\b", sink_ddl(script)))
    missing, extra = [], sorted((got - want).elements())
    for row in sorted((want - got).elements()):
        twin = next((other for other in extra if close(parse(row), parse(other), doubles)), None)
        if twin is None:
            missing.append(row)
        else:
            extra.remove(twin)
    if missing or extra:
        firsts = [f"{k} {rows[0]}" for k, rows in (("missing", missing), ("extra", extra)) if rows]
        raise CaseError(f"want {want.total()} rows, got {got.total()}; " + "; ".join(firsts))


def prepare(source: Path, work: Path) -> str:
    """Write work/job.sql with the placeholders filled in, and return its text."""
    text = source.read_text("utf-8").replace("${CASE}", str(source.parent.resolve()))
    text = text.replace("${OUT}", str(work / "out"))
    (work / "job.sql").write_text(text, "utf-8")
    return text
