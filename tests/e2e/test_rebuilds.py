"""Edits that read Kafka again: under kills, beside the old copy, on several workers, and with input
that is gone."""

import json
import random
import time

import pytest

from harness import Record
from harness.orders import UPSERTS, Orders, Version
from harness.workload import SEED
from weirdev.process import LOOPBACK, free_ports

LARGE = Version(
    "SELECT customer, SUM(amount) FROM orders WHERE amount >= 500 GROUP BY customer",
    keeps=lambda order: order["amount"] >= 500,
)
ALL = Version("SELECT customer, SUM(amount) FROM orders GROUP BY customer")
BY_REGION = Version(
    "SELECT MOD(customer, 7), SUM(amount) FROM orders GROUP BY MOD(customer, 7)",
    key=lambda order: order["customer"] % 7,
)
HIGHEST = Version("SELECT customer, MAX(amount) FROM orders GROUP BY customer", total=max)
SMALL = Version(
    "SELECT id, amount FROM orders WHERE amount < 50",
    key=lambda order: order["id"],
    keeps=lambda order: order["amount"] < 50,
)
DISTINCT = Version(
    "SELECT customer, COUNT(DISTINCT amount / 100) FROM orders GROUP BY customer",
    total=lambda amounts: len({amount // 100 for amount in amounts}),
)


def run_to_answer(weir, orders, version, *flags):
    job = weir.start(orders.sql(version), *flags)
    orders.await_answer(job, version)
    job.terminate()
    return job


def test_five_edits_and_twenty_kills_under_load_leave_exact_output(kafka, weir):
    chance = random.Random(SEED)
    orders = Orders(kafka)
    with orders.flowing():
        job = weir.start(orders.sql(LARGE), parallelism=2)
        orders.await_progress(job)
        for version in (ALL, BY_REGION, SMALL, HIGHEST, DISTINCT):
            for _ in range(4):
                job.kill()
                job = weir.start(orders.sql(version), parallelism=chance.randint(1, 3))
                moment = chance.random()
                if moment < 0.6:
                    job.wait_for_log("resuming")
                elif moment < 0.8:
                    orders.await_progress(job)
                time.sleep(chance.uniform(0, 0.4))
    orders.await_answer(job, DISTINCT)
    job.terminate()


def test_a_takeover_rebuilds_while_the_old_copy_goes_on_committing(kafka, weir):
    orders = Orders(kafka)
    orders.send(30_000)
    with orders.flowing():
        old = weir.start(orders.sql(LARGE))
        orders.await_progress(old)
        new = weir.start(orders.sql(BY_REGION), "--takeover")
        old.wait()
        orders.await_progress(new)
    orders.await_answer(new, BY_REGION)
    assert new.log.index("goes on with the earlier one") < new.log.index("has caught up")
    assert not (weir.checkpoints / "rebuild").exists()


def test_a_takeover_whose_rebuild_fails_leaves_the_old_copy_alone(kafka, weir):
    orders = Orders(kafka)
    with orders.flowing():
        old = weir.start(orders.sql(LARGE))
        orders.await_progress(old)
        broken = Version(
            "SELECT customer, SUM(1 / (amount - amount)) FROM orders GROUP BY customer"
        )
        assert "by zero" in weir.run(orders.sql(broken), "--takeover", expect=1).log
        orders.await_progress(old)
        new = weir.start(orders.sql(HIGHEST), "--takeover")
        old.wait()
    orders.await_answer(new, HIGHEST)


def test_several_workers_share_a_rebuild(kafka, weir):
    orders = Orders(kafka)
    orders.send(20_000)

    def workers(version):
        return [
            weir.start(orders.sql(version), "--address", f"{LOOPBACK}:{port}")
            for port in free_ports(2)
        ]

    first = workers(LARGE)
    first[0].wait_until(lambda: any("2 workers" in w.log for w in first), "a run of both")
    orders.await_answer(first[0], LARGE)
    for worker in first:
        worker.kill()
    second = workers(HIGHEST)
    orders.await_answer(second[0], HIGHEST)
    log = second[0].log + second[1].log
    assert "2 workers" in log.split("rebuilding state")[1].split("the rebuild is done")[0]


def test_a_rollback_takes_back_what_the_later_script_wrote(kafka, weir):
    orders = Orders(kafka)
    orders.send(2000)
    job = weir.start(orders.sql(BY_REGION))
    orders.await_answer(job, BY_REGION)
    weir.spawn("stop", "--savepoint", "before", weir.checkpoints).wait()
    job.wait()
    run_to_answer(weir, orders, SMALL)
    run_to_answer(weir, orders, BY_REGION, "--from", "before")


def test_keys_that_the_job_did_not_write_stay(kafka, weir):
    orders = Orders(kafka)
    orders.send(2000)
    run_to_answer(weir, orders, ALL)
    kafka.produce(orders.topics["totals"], [Record({"k": -1, "total": 5}, {"k": -1})])
    job = weir.start(orders.sql(BY_REGION))
    answer = orders.answer(BY_REGION) | {-1: 5}
    job.wait_until(lambda: orders.follow() and orders.totals == answer, "the exact answer")


def sums_of(kafka, source, sink, where):
    return f"""
        CREATE TABLE payments (account INT, amount INT) {kafka.table(source)};
        CREATE TABLE sums (account INT, total INT, PRIMARY KEY (account) NOT ENFORCED)
        {kafka.table(sink, UPSERTS)};
        INSERT INTO sums
        SELECT account, SUM(amount) FROM payments WHERE {where} GROUP BY account;"""


@pytest.mark.parametrize(("flag", "total"), [("--accept-state-loss", 4007), ("--keep-state", 4320)])
def test_an_edit_whose_input_is_gone_is_refused_until_a_flag_decides(kafka, weir, flag, total):
    source, sink = kafka.topic(), kafka.topic()
    sums = kafka.reader(sink)

    def await_total(job, wanted):
        job.wait_until(lambda: sums.poll() and sums.rows[-1]["total"] == wanted, f"{wanted}")
        job.terminate()

    kafka.produce(source, [{"account": 1, "amount": amount} for amount in (20, 300, 7)])
    await_total(weir.start(sums_of(kafka, source, sink, "amount > 10")), 320)
    kafka.delete_records(source, 0, 2)
    edited = sums_of(kafka, source, sink, "amount > 0")
    files = sorted(weir.checkpoints.iterdir())
    refusal = weir.run(edited, expect=1).log
    assert source in refusal and "offset" in refusal and flag in refusal
    assert sorted(weir.checkpoints.iterdir()) == files
    kafka.produce(source, [{"account": 1, "amount": 4000}])
    await_total(weir.start(edited, flag), total)


def test_an_edit_is_refused_if_the_keys_that_were_written_cannot_be_found(kafka, weir):
    source, sink = kafka.topic(), kafka.topic()
    written = kafka.reader(sink)

    def script(values, where="TRUE"):
        return f"""
        CREATE TABLE payments (account INT) {kafka.table(source)};
        CREATE TABLE latest (k INT, v INT, PRIMARY KEY (k) NOT ENFORCED)
        {kafka.table(sink, UPSERTS)};
        INSERT INTO latest SELECT {values} FROM payments WHERE {where};"""

    def run_until(sql, keys, *flags):
        def has_keys():
            written.poll()
            last = {json.loads(record.key)["k"]: record.value for record in written.records}
            return {key for key, value in last.items() if value} == keys

        job = weir.start(sql, *flags)
        job.wait_until(has_keys, f"the keys {keys}")
        job.terminate()

    kafka.produce(source, [{"account": 1}, {"account": 2}])
    run_until(script("account, RAND_INTEGER(9)"), {1, 2})
    run_until(script("account + 10, 0", "RAND() < 2"), {11, 12})
    edited = script("account + 20, 0")
    assert "cannot be rid of its old keys" in weir.run(edited, expect=1).log
    run_until(edited, {21, 22}, "--accept-state-loss")


def test_a_key_that_one_statement_gives_up_stays_if_another_writes_it(kafka, weir):
    source, sink = kafka.topic(), kafka.topic()
    written = kafka.reader(sink)

    def run_with(where):
        weir.run(f"""
        CREATE TABLE t (k INT) {kafka.table(source, {"scan.bounded.mode": "latest-offset"})};
        CREATE TABLE tags (k INT, tag STRING, PRIMARY KEY (k) NOT ENFORCED)
        {kafka.table(sink, UPSERTS)};
        INSERT INTO tags SELECT k, 'small' FROM t WHERE k <= 2;
        INSERT INTO tags SELECT k, 'other' FROM t WHERE {where};""")

    kafka.produce(source, [{"k": k} for k in (1, 2, 3, 4)])
    run_with("k >= 2")
    run_with("k >= 4")
    last = {record.key: record for record in written.catch_up()}
    tags = {record.row["k"]: record.row["tag"] for record in last.values() if record.value}
    assert tags == {1: "small", 2: "small", 4: "other"}
