"""Apache Flink in one JVM on loopback: the reference for results, and the benchmark's rival."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from weirdev import installed
from weirdev.process import DIE_WITH_PARENT, LOOPBACK

QUICK_START_JVM = ("-Xmx2g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
COMMON_JVM = (
    "-Dfile.encoding=UTF-8",
    "-Duser.timezone=UTC",
    "-Duser.language=en",
    "-Duser.country=US",
    "-Dlog4j2.level=OFF",
    "-Xlog:disable",
    "-XX:+DisplayVMOutputToStderr",
    "-XX:ReservedCodeCacheSize=512m",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "--add-opens=java.base/java.util=ALL-UNNAMED",
)
ADDRESS_KEYS = (
    "rest.address",
    "rest.bind-address",
    "jobmanager.rpc.address",
    "jobmanager.bind-host",
    "taskmanager.host",
    "taskmanager.bind-host",
)
DEFAULTS = {
    **dict.fromkeys(ADDRESS_KEYS, LOOPBACK),
    "parallelism.default": 1,
    "restart-strategy.type": "none",
    "table.local-time-zone": "UTC",
    "table.display.max-column-width": 64,
}
ANSWER = "\x1e"
NO_LIMIT_S = 2**31


class FlinkError(Exception):
    """Flink refused a script, or its job failed."""


def command(jvm_flags: Sequence[str], scratch: Path) -> list[str]:
    """Starts a JVM that serves requests from standard input until that ends."""
    jars, runner = installed("flink"), Path(__file__).with_name("Runner.java")
    flags = (*jvm_flags, *COMMON_JVM, f"-Djava.io.tmpdir={scratch}")
    return ["java", *flags, "-cp", f"{jars}/*", str(runner)]


def request(
    script: Path,
    settings: Mapping[str, object],
    timeout_s: int = NO_LIMIT_S,
    keep_going: bool = False,
) -> str:
    pairs = [f"{key}={value}" for key, value in {**DEFAULTS, **settings}.items()]
    return "\t".join([str(script), str(timeout_s), str(keep_going), *pairs]) + "\n"


def check_answer(answer: str) -> None:
    if answer.startswith("error"):
        raise FlinkError(answer.strip())
    if answer.strip() != "ok":
        raise TimeoutError("Flink did not finish the job in time")


class Flink:
    """One JVM for many scripts, since its start takes longer than most of them."""

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="weir-flink-")
        self._jvm = subprocess.Popen(
            [*DIE_WITH_PARENT, *command(QUICK_START_JVM, Path(self._scratch.name))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._jvm.kill()
        self._jvm.wait()
        self._scratch.cleanup()

    def run(
        self,
        script: Path,
        settings: Mapping[str, object],
        timeout_s: int = NO_LIMIT_S,
        keep_going: bool = False,
    ) -> None:
        """Runs a script to its end, passing on what it prints."""
        assert self._jvm.stdin and self._jvm.stdout
        self._jvm.stdin.write(request(script, settings, timeout_s, keep_going))
        self._jvm.stdin.flush()
        for line in self._jvm.stdout:
            if line.startswith(ANSWER):
                return check_answer(line.removeprefix(ANSWER))
            print(line, end="", flush=True)
        raise ChildProcessError("Flink's JVM stopped")
