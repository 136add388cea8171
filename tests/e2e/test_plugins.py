"""CREATE FUNCTION ... LANGUAGE C, with the example as the shared object."""

DECLARE = "CREATE FUNCTION count_char AS 'define_count_char' LANGUAGE C;"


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
