"""Seeded edits of running jobs leave the last script's answer, and repeat no appended row."""

import itertools

import pytest

from generator.cases import edit_case
from generator.reports import try_case, try_seeds

SEEDS = 3


@pytest.mark.parametrize("seed", range(SEEDS))
def test_edited_jobs_agree_with_sqlite(shared_address, seed):
    if report := try_case(edit_case(seed), shared_address):
        pytest.fail(report, pytrace=False)


@pytest.mark.soak
def test_20_000_edits_agree_with_sqlite(shared_address):
    assert try_seeds(map(edit_case, itertools.count(SEEDS)), 20_000, shared_address) == 0
