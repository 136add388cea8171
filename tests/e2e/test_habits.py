"""The habits of a Unix program: help, a manual, completions, versions, and a log fit to be read."""

import json
import os
import pty
import re
import subprocess
from contextlib import suppress
from datetime import datetime

import pytest

from harness.weir import program

SKIPPING = """
SET 'weir.bad-records' = 'skip';
CREATE TABLE t (id INT) WITH ('connector' = 'datagen', 'number-of-rows' = '1');
CREATE TABLE b (n INT) WITH ('connector' = 'blackhole');
INSERT INTO b SELECT CAST('"é\\' || CAST(id AS STRING) AS INT) FROM t;
"""


def printed(*arguments):
    return subprocess.run(
        [program(), *arguments], capture_output=True, text=True, check=True
    ).stdout


def commands():
    return re.findall(r"(?m)^  (--version|[a-z]+(?: [a-z]+(?= ))?)", printed("--help"))


def test_every_command_has_an_example_and_is_in_the_manual_with_its_flags():
    manual = printed("manual").replace("\\&", "").replace("\\-", "-")
    assert {"run", "savepoint create", "completion"} < set(commands())
    for command in commands():
        text = printed(*command.split(), "--help")
        assert re.search(rf"example: .*weir {command}", text)
        assert f".SS weir {command}" in manual
        for flag in re.findall(r"(?m)^  (?:-\w,|   ) (--\S+)", text):
            assert flag == "--help" or f"\\fB{flag}" in manual


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("sa", ["savepoint"]),
        ("savepoint ver", ["verify"]),
        ("run job.sql --accept-", ["--accept-gaps", "--accept-state-loss", "--accept-duplicates"]),
        ("run --log-format ", ["text", "json"]),
        ("completion z", ["zsh"]),
        ("run jo", []),
        ("run $(touch${IFS}ran)", []),
    ],
)
def test_bash_completes_commands_flags_and_choices(tmp_path, line, expected):
    script = """source <(weir completion bash)
        COMP_WORDS=(weir "$@") COMP_CWORD=$#; _weir; echo "${COMPREPLY[*]}" """
    env = {"PATH": f"{program().parent}:{os.environ['PATH']}"}
    command = ["bash", "-c", script, "bash", *line.split(" ")]
    done = subprocess.run(
        command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == expected
    assert not list(tmp_path.iterdir())


def test_the_version_names_the_libraries():
    versions = dict(line.split() for line in printed("--version").splitlines())
    assert {"weir", "librdkafka", "RocksDB", "OpenSSL", "libmicrohttpd"} < versions.keys()
    assert all(re.fullmatch(r"\d+(\.\d+)+\S*", number) for number in versions.values())


def test_a_json_log_is_one_object_to_a_line_to_the_very_end(weir):
    failed = weir.run(SKIPPING.replace("'skip'", "'fail'"), "--log-format=json", "-v", expect=1)
    entries = [json.loads(line) for line in failed.log.splitlines()]
    assert {entry["level"] for entry in entries} >= {"debug", "info", "error"}
    assert all(datetime.fromisoformat(entry["time"]).tzinfo for entry in entries)
    assert '"é\\' in entries[-1]["message"]


def test_a_level_leaves_out_what_is_below_it(weir):
    lines = weir.run(SKIPPING, "--log-level", "warning").log.splitlines()
    assert lines
    assert all(" warning: " in line and "\x1b" not in line for line in lines)
    assert "one of debug|info" in weir.run(SKIPPING, "--log-level", "loud", expect=2).log


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_is_declined(tmp_path, no_color, coloured):
    (tmp_path / "job.sql").write_text(SKIPPING)
    screen, line = pty.openpty()
    env, shown = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}, b""
    with subprocess.Popen([program(), "run", tmp_path / "job.sql"], stderr=line, env=env):
        os.close(line)
        with suppress(OSError):  # How a terminal says that it has been closed.
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    assert b"warning: " in shown
    assert bool(re.search(rb"\x1b\[\d*m", shown)) == coloured
