"""Seeded queries over changing input leave the tables that SQLite computes."""

import itertools

import pytest

from generator.cases import query_case
from generator.reports import try_case, try_seeds

SEEDS = 12


@pytest.mark.parametrize("seed", range(SEEDS))
def test_queries_agree_with_sqlite(shared_address, seed):
    if report := try_case(query_case(seed), shared_address):
        pytest.fail(report, pytrace=False)


@pytest.mark.soak
def test_100_000_queries_agree_with_sqlite(shared_address):
    assert try_seeds(map(query_case, itertools.count(SEEDS)), 100_000, shared_address) == 0
