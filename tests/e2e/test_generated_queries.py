"""Seeded queries over changing input leave the tables that SQLite computes."""

import itertools
from dataclasses import replace

import pytest

from generator.answers import judge
from generator.cases import query_case
from generator.reports import try_case, try_seeds
from generator.running import run_case

SEEDS = 8


@pytest.mark.parametrize("seed", range(SEEDS))
def test_queries_agree_with_sqlite(shared_address, seed):
    if report := try_case(query_case(seed), shared_address):
        pytest.fail(report, pytrace=False)


def test_a_lost_or_repeated_change_is_noticed(tmp_path):
    case = query_case(2)
    output = run_case(case, tmp_path, broker="")
    statement = next(
        s
        for s in case.runs[0].script.statements
        if output.records[s.target] and not (s.sampled or s.key)
    )
    records = output.records[statement.target]
    for spoilt in (records[1:], [*records, records[0]]):
        faults = judge(case, replace(output, records={**output.records, statement.target: spoilt}))
        assert list(faults) == [statement.number]


@pytest.mark.soak
def test_100_000_queries_agree_with_sqlite(shared_address):
    assert try_seeds(map(query_case, itertools.count(SEEDS)), 100_000, shared_address) == 0
