"""Waiting for conditions, choosing ports, and children that never outlive their parent."""

import random
import signal
import socket
import sys
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

LOOPBACK = "127.0.0.1"

# Put before a command: the kernel then kills it when the thread that started it ends.
DIE_WITH_PARENT = ("setpriv", "--pdeathsig", "KILL")


def wait_until(condition: Callable[[], T | None], what: str, timeout_s: float = 60) -> T:
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s} s for {what}")
        time.sleep(0.02)
    return result


def free_ports(count: int) -> list[int]:
    """Ports below the ephemeral range, so no outgoing connection takes one during a restart."""
    ports: set[int] = set()
    while len(ports) < count:
        port = random.SystemRandom().randrange(10_000, 32_768)
        with socket.socket() as probe:
            try:
                probe.bind((LOOPBACK, port))
            except OSError:
                continue
        ports.add(port)
    return list(ports)


def unwind_on_termination() -> None:
    """Makes Ctrl-C, SIGTERM and SIGHUP leave quietly through `with` and `finally` blocks."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))
