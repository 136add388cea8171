"""Replays a seed, or tries many. It uses the broker at $WEIR_KAFKA, or else starts one."""

import argparse
import itertools
import os
import sys
from contextlib import ExitStack

from generator.cases import KINDS
from generator.reports import only, try_seeds
from weirdev.kafka import temporary_cluster

parser = argparse.ArgumentParser(prog="tools/python -m generator", description=__doc__)
parser.add_argument("kind", choices=KINDS)
parser.add_argument("seed", type=int)
parser.add_argument("--statement", type=int, help="leave out the other statements")
parser.add_argument("--count", type=int, default=1, help="go on for this many queries or edits")
arguments = parser.parse_args()

cases = map(KINDS[arguments.kind], itertools.count(arguments.seed))
if arguments.statement:
    cases = map(only, cases, itertools.repeat([arguments.statement]))
with ExitStack() as stack:
    broker = os.environ.get("WEIR_KAFKA") or stack.enter_context(temporary_cluster()).address
    sys.exit(try_seeds(cases, arguments.count, broker) > 0)
