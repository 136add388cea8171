"""Starts, watches and ends `weir` processes."""

import os
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from signal import SIGKILL, SIGTERM
from typing import TypeVar

from weirdev import ROOT
from weirdev.process import DIE_WITH_PARENT, wait_until

T = TypeVar("T")

TIMEOUT_S = 60


def program() -> Path:
    """The program under test: $WEIR_PROGRAM, or build/weir."""
    return Path(os.environ.get("WEIR_PROGRAM", ROOT / "build/weir")).absolute()


class WeirProcess:
    """One process. Its output goes to files, so it never blocks on a pipe."""

    def __init__(self, command: Sequence[str], stem: Path, env: Mapping[str, str]) -> None:
        self.command = command
        self._stdout, self._stderr = stem.with_suffix(".out"), stem.with_suffix(".log")
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self._child = subprocess.Popen(
                [*DIE_WITH_PARENT, *command],
                cwd=stem.parent,
                env={**os.environ, "XDG_STATE_HOME": str(stem.parent / ".state"), **env},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        self.pid = self._child.pid

    @property
    def stdout(self) -> str:
        return self._stdout.read_text(errors="replace")

    @property
    def log(self) -> str:
        """Standard error so far."""
        return self._stderr.read_text(errors="replace")

    @property
    def exit_code(self) -> int | None:
        """None while it runs; minus the signal's number if one ended it."""
        return self._child.poll()

    def wait_until(
        self, condition: Callable[[], T | None], what: str, timeout_s: float = TIMEOUT_S
    ) -> T:
        """Waits for a condition, but fails at once if the process ends without it."""

        def check() -> T | None:
            code = self.exit_code  # Read first: the last act of the process may be what counts.
            if not (result := condition()) and code is not None:
                raise AssertionError(f"weir exited with {code} before {what}:\n{self.log}")
            return result

        return wait_until(check, what, timeout_s)

    def wait_for_log(self, pattern: str, timeout_s: float = TIMEOUT_S) -> re.Match[str]:
        return self.wait_until(lambda: re.search(pattern, self.log), f"/{pattern}/", timeout_s)

    def wait(self, expect: int | None = 0, timeout_s: float = TIMEOUT_S) -> int:
        """Waits for the exit code, which must be `expect` unless that is None."""
        code = self._child.wait(timeout_s)
        if expect is not None and code != expect:
            raise AssertionError(f"weir exited with {code}, not {expect}:\n{self.log}")
        return code

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def terminate(self, expect: int | None = 0, timeout_s: float = TIMEOUT_S) -> int:
        """SIGTERM, then `wait`."""
        self.signal(SIGTERM)
        return self.wait(expect, timeout_s)

    def kill(self, expect: int | None = -SIGKILL) -> int:
        """kill -9. By default it is a failure if the process had already ended."""
        self.signal(SIGKILL)
        return self.wait(expect)


class Weir:
    """Runs the program in one folder. Runs of a job share `checkpoints`, so they resume."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.checkpoints = folder / "checkpoints"
        self.processes: list[WeirProcess] = []

    def spawn(self, *arguments: object, env: Mapping[str, str] | None = None) -> WeirProcess:
        """Starts `weir ARGUMENTS`."""
        if not program().exists():
            raise FileNotFoundError(f"{program()} does not exist; run make")
        command = [str(word) for word in (program(), *arguments)]
        stem = self.folder / f"weir-{len(self.processes) + 1}"
        self.processes.append(WeirProcess(command, stem, env or {}))
        return self.processes[-1]

    def start(
        self,
        sql: str,
        *flags: object,
        parallelism: int | None = None,
        settings: Mapping[str, object] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> WeirProcess:
        """Starts `weir run` on a script. A setting of None is left out."""
        script = self.folder / f"job-{len(self.processes) + 1}.sql"
        script.write_text(sql)
        arguments = [*flags, "--parallelism", parallelism] if parallelism else [*flags]
        for key, value in {
            "execution.checkpointing.dir": self.checkpoints,
            **(settings or {}),
        }.items():
            if value is not None:
                arguments += ["--set", f"{key}={value}"]
        return self.spawn("run", *arguments, script, env=env)

    def run(
        self,
        sql: str,
        *flags: object,
        parallelism: int | None = None,
        settings: Mapping[str, object] | None = None,
        expect: int | None = 0,
    ) -> WeirProcess:
        """`start`, then `wait`."""
        process = self.start(sql, *flags, parallelism=parallelism, settings=settings)
        process.wait(expect)
        return process

    def close(self) -> None:
        for process in self.processes:
            process.kill(expect=None)
