"""Takes a case as far as the middle of its input, and kills it there."""

import re
import subprocess
import threading
from pathlib import Path

from tables import CaseError

INPUT = re.compile(r"'path' = '([^']*/([^'/]*\.jsonl))'")


def crash_half_way(command: list[str], work: Path, limit_s: float) -> None:
    """Leaves work/job.sql, its input and its checkpoints so that running it does the rest.

    Each input becomes a folder. The first run watches those folders, so it waits after the first
    half of each. The second halves appear once it is dead.
    """
    job = work / "job.sql"
    text = job.read_text("utf-8")
    inputs = {name: Path(path).read_bytes().splitlines(True) for path, name in INPUT.findall(text)}
    if not inputs or "'execution.runtime-mode' = 'batch'" in text:
        return  # Nothing can be made to wait.
    for name, lines in inputs.items():
        (work / name).mkdir()
        (work / name / "first").write_bytes(b"".join(lines[: (len(lines) + 1) // 2]))
    folder = rf"'path' = '{work}/\2'"
    job.write_text(INPUT.sub(f"{folder}, 'source.monitor-interval' = '1 h'", text), "utf-8")
    flags = ["--verbose", "--set", "execution.checkpointing.interval=20ms", str(job)]
    with subprocess.Popen([*command, *flags], cwd=work, stderr=subprocess.PIPE, text=True) as run:
        deadline = threading.Timer(limit_s, run.kill)
        deadline.start()
        # A job takes one checkpoint before it reads, and then none until it has rows to save.
        saved = any(re.search(r"checkpoint 2\b", line) for line in run.stderr or [])
        run.kill()
        deadline.cancel()
    if not saved:
        raise CaseError("job.sql: no checkpoint after the first half of the input")
    for name, lines in inputs.items():
        (work / name / "second").write_bytes(b"".join(lines[(len(lines) + 1) // 2 :]))
    job.write_text(INPUT.sub(folder, text), "utf-8")
