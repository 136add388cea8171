"""Every Nexmark query gives Flink's rows, or else those worked out here."""

import json
from collections import Counter, defaultdict

import pytest

import nexmark

pytestmark = pytest.mark.parametrize("parallelism", [pytest.param(1, marks=pytest.mark.soak), 3])


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nexmark")
    return folder, nexmark.write_input(folder)


@pytest.fixture
def run(weir, stream, parallelism):
    def run_query(name, *flags):
        out = weir.folder / "out"
        sql = nexmark.script(nexmark.HERE / "queries" / f"{name}.sql", stream[0], out)
        weir.run(sql, *flags, parallelism=parallelism)
        return nexmark.result(out, sql)

    return run_query


def of_kind(stream, kind):
    return [event[kind] for event in stream[1] if kind in event]


@pytest.mark.parametrize("name", nexmark.recorded())
def test_a_query_agrees_with_flink(run, name, request):
    flags = ("--load", request.getfixturevalue("plugin")) if name == "q14" else ()
    assert nexmark.checksum(run(name, *flags)) == nexmark.recorded()[name]


def test_q6_agrees_with_the_batch_answer(run, stream):
    auctions = {auction["id"]: auction for auction in of_kind(stream, "auction")}
    winners = {}
    for bid in sorted(of_kind(stream, "bid"), key=lambda bid: bid["price"]):
        auction = auctions.get(bid["auction"])
        if auction and auction["dateTime"] <= bid["dateTime"] <= auction["expires"]:
            winners[auction["id"]] = bid
    sales, expected = defaultdict(list), Counter()
    for bid in sorted(winners.values(), key=lambda bid: bid["dateTime"]):
        seller = auctions[bid["auction"]]["seller"]
        sales[seller].append(bid["price"])
        recent = sales[seller][-11:]
        expected[seller, sum(recent) // len(recent)] += 1
    rows = map(json.loads, run("q6").elements())
    assert Counter((row["seller"], row["mean_price"]) for row in rows) == expected


def test_q12_counts_every_bid_once(run, stream):
    totals = Counter()
    for row in map(json.loads, run("q12").elements()):
        totals[row["bidder"]] += row["bids"]
    assert totals == Counter(bid["bidder"] for bid in of_kind(stream, "bid"))
