"""CREATE FUNCTION ... LANGUAGE C, with the example as the shared object."""

import os
import subprocess

import pytest

from weirdev import ROOT

DECLARE = "CREATE FUNCTION count_char AS 'define_count_char' LANGUAGE C;"


@pytest.fixture
def plugin(tmp_path):
    source = ROOT / "examples/sql_function.c"
    flags = ["-shared", "-fPIC", f"-I{ROOT / 'include'}", "-Wl,--no-as-needed", "-lc"]
    subprocess.run([os.environ.get("CC", "cc"), source, *flags, "-o", "f.so"], cwd=tmp_path, check=True)
    return "f.so"


def test_a_loaded_function_runs(weir, plugin):
    query = "SELECT 1000 + count_char(s, 'a') FROM (VALUES 'banana', 'kiwi') t (s)"
    printed = weir.run(DECLARE + query, "--load", plugin).stdout
    assert "1003" in printed
    assert "1000" in printed
    failed = weir.run(DECLARE + "SELECT count_char('x', 'yz')", "--load", plugin, expect=1)
    assert "count_char: the character must be one byte" in failed.log


def test_only_the_named_objects_own_functions_are_called(weir, plugin):
    assert "--load PATH" in weir.run(DECLARE + "SELECT 1", expect=2).log
    assert "cannot load ./absent.so" in weir.run("SELECT 1", "--load", "absent.so", expect=2).log
    borrowed = "CREATE FUNCTION f AS 'getpid' LANGUAGE C; SELECT 1"
    log = weir.run(borrowed, "--load", plugin, expect=2).log
    assert "no loaded object has a function getpid" in log
