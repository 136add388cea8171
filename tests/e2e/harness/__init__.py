"""Drives the `weir` program against real Kafka. conftest.py offers the pieces as fixtures."""

from harness.proxy import Fault, Proxy
from harness.topics import Kafka, Reader, Record, assert_same_rows
from harness.weir import Weir, WeirProcess
from weirdev.process import wait_until

__all__ = [
    "Fault",
    "Kafka",
    "Proxy",
    "Reader",
    "Record",
    "Weir",
    "WeirProcess",
    "assert_same_rows",
    "wait_until",
]
