"""`weir status` finds a job in any state, and shows it to a person or a program."""

import json
import os
import pty
import re
import shutil
import subprocess
import termios
import uuid
from contextlib import closing, suppress

import pytest

from harness.s3 import S3Fault, S3Proxy, s3_environment
from harness.status import ask, await_status, codes, operator
from harness.tail import PRINT, at, count_by_minute, group_offset, ids, print_job, wait_for_rows
from harness.web import Site
from harness.weir import program
from weirdev import ROOT
from weirdev.process import LOOPBACK, free_ports


def report(weir, *arguments, expect=0):
    asker = weir.spawn("status", *arguments)
    asker.wait(expect)
    return asker


def on_a_terminal(*arguments, **env):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}
    with subprocess.Popen([program(), *arguments], stdout=theirs, env=environment):
        os.close(theirs)
        output = b""
        with suppress(OSError):  # How a terminal says that its program has gone.
            while data := os.read(ours, 1 << 16):
                output += data
    os.close(ours)
    return output.decode()


def test_a_job_is_found_from_its_script_while_it_runs_and_after_it_ends(kafka, weir):
    topic, script = kafka.topic("in", 2), weir.folder / "totals.sql"
    script.write_text(count_by_minute(kafka.table(topic)))
    assert "has not run yet" in report(weir, script, expect=1).log
    weir.checkpoints = weir.folder / "totals.checkpoints"

    kafka.produce(topic, at(0, 1, 2, 61) + at(1, 3, 62))
    job = weir.spawn("run", script)
    wait_for_rows(job, 1)
    status = await_status(weir, job, lambda s: s["rows_read"] == 5 and s["ready"] and s["lag"] == 0)
    assert (status["version"], status["phase"], status["lag"]) == (1, "running", 0)
    assert operator(status, "window aggregate")["next_window_end_ms"] == 120_000
    assert operator(status, "sink")["rows_in"] == 1
    text = report(weir, script).stdout
    assert text.startswith("totals.sql: running")
    assert re.search(f'topic "{topic}" partition 0 +3 +0 +1970-01-01 00:01:01 ', text)

    job.terminate()
    files = sorted(weir.checkpoints.iterdir())
    stopped = ask(weir, script)
    assert (stopped["phase"], stopped["rows_read"], codes(stopped)) == ("stopped", 5, [])
    assert sorted(weir.checkpoints.iterdir()) == files

    (weir.checkpoints / "status").write_bytes(b"damaged")
    assert (ask(weir)["phase"], ask(weir)["rows_read"]) == ("stopped", None)

    job = weir.spawn("run", script)
    await_status(weir, job, lambda s: s["ready"])
    job.kill()
    crashed = ask(weir)
    assert (crashed["phase"], codes(crashed)) == ("crashed", ["crashed"])
    places = {p["number"]: (p["offset"], p["watermark_ms"]) for p in crashed["partitions"]}
    assert places == {0: (3, 61_000), 1: (2, 62_000)}


def test_a_job_that_failed_says_why_and_users_text_stays_text(kafka, weir):
    topic = kafka.topic("in")
    kafka.produce(topic, [{"id": "\x1b]0;title\x07"}])
    weir.run(print_job(kafka.table(topic)), settings={"pipeline.name": "a\x1b[2J\nb"}, expect=1)
    failure = ask(weir)["diagnoses"][0]
    assert (failure["code"], failure["severity"]) == ("failed", "error")
    assert f'while reading topic "{topic}" partition 0 offset 0' in failure["message"]
    assert "json.ignore-parse-errors" in failure["advice"]

    piped = report(weir, weir.checkpoints).stdout
    assert piped.startswith(r"a\x1b[2J\x0ab: failed")
    assert "not a valid INT" in piped
    assert "\x1b" not in piped + on_a_terminal("status", weir.checkpoints, NO_COLOR="1")
    coloured = on_a_terminal("status", weir.checkpoints)
    assert "\x1b[1;31mfailed" in coloured
    assert "\x1b" not in re.sub(r"\x1b\[[0-9;]*m", "", coloured)


def test_watchers_share_a_job_and_do_not_get_in_the_way_of_a_stop(kafka, weir):
    topic = kafka.topic("in")
    job = weir.start(print_job(kafka.table(topic)))
    await_status(weir, job, lambda s: s["ready"])
    watchers = [weir.spawn("status", "--watch", "--json", weir.checkpoints) for _ in range(2)]

    def all_see(key, value):
        for watcher in watchers:
            watcher.wait_until(
                lambda lines=watcher: any(
                    json.loads(line)[key] == value for line in lines.stdout.split("\n")[:-1]
                ),
                f"{key} = {value}",
            )

    kafka.produce(topic, ids(0, 3))
    all_see("rows_read", 3)
    weir.spawn("stop", weir.checkpoints).wait()
    all_see("phase", "stopped")


def test_a_watch_redraws_a_terminal_with_no_more_than_fits(weir):
    weir.run("""
        CREATE TABLE b (id INT) WITH ('connector' = 'blackhole');
        INSERT INTO b VALUES (1);""")
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (5, 80))
    command = [program(), "status", "--watch", weir.checkpoints]
    with subprocess.Popen(command, stdout=theirs, env={**os.environ, "TERM": "xterm"}) as watcher:
        os.close(theirs)
        output = b""
        while output.count(b"\x1b[J") < 2:
            output += os.read(ours, 1 << 16)
        watcher.terminate()
    os.close(ours)
    for page in output.split(b"\x1b[J")[:2]:
        assert page.startswith(b"\x1b[H")
        assert b"finished" in page
        assert page.count(b"\n") == 4


def test_the_picture_covers_every_worker(kafka, weir):
    topic = kafka.topic("in", 4)
    sql = print_job(kafka.table(topic))
    workers = [
        weir.start(sql, "--address", f"{LOOPBACK}:{port}", parallelism=2) for port in free_ports(2)
    ]
    await_status(weir, workers[0], lambda s: len(s["workers"]) == 2 and s["ready"])
    for partition in range(4):
        kafka.produce(topic, ids(0, 5), partition=partition)
    status = await_status(weir, workers[0], lambda s: operator(s, "sink")["rows_in"] == 20)
    assert status["rows_read"] == 20
    assert sorted(p["worker"] for p in status["partitions"]) == [0, 0, 1, 1]


@pytest.fixture
def gateway(minio):
    with closing(S3Proxy(minio.port)) as proxy:
        yield proxy


def test_a_job_on_s3_answers_names_an_outage_and_leaves_its_last_picture(minio, gateway, weir):
    uri, env = f"s3://{minio.bucket()}/job", s3_environment(gateway.port)
    sql = f"""
        CREATE TABLE a (id INT) WITH ('connector' = 'datagen', 'rows-per-second' = '20');
        CREATE TABLE b (id INT) {PRINT};
        INSERT INTO b SELECT id FROM a;"""
    job = weir.start(sql, "--listen", 0, settings={"execution.checkpointing.dir": uri}, env=env)
    wait_for_rows(job, 1)
    running = job.wait_until(lambda: (s := ask(weir, uri, env))["rows_read"] and s, "an answer")
    assert (running["phase"], running["store"]) == ("running", uri)

    site, outage = Site(job), gateway.inject(S3Fault("", times=1000, answer=(503, b"")))
    job.wait_until(lambda: "store_unavailable" in codes(site.get("status")), "the diagnosis")
    outage.times = 0
    site.wait_for_ready()
    job.terminate()
    assert ask(weir, uri, env)["phase"] == "stopped"


def test_lag_is_the_same_in_the_status_and_in_the_consumer_group(kafka, weir):
    topic, group = kafka.topic("in"), uuid.uuid4().hex
    kafka.produce(topic, ids(0, 10))
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions()
    producer.begin_transaction()
    kafka.produce(topic, ids(10, 17), producer=producer)  # The job cannot read past it.
    job = weir.start(print_job(kafka.table(topic, {"properties.group.id": group})))
    job.wait_until(lambda: group_offset(kafka, group, topic) == 10, "the group's offset")
    assert kafka.end_offsets(topic)[0] == 17
    await_status(weir, job, lambda s: s["lag"] == 7 and s["partitions"][0]["lag"] == 7)
    listed = kafka.admin.list_consumer_groups(request_timeout=30).result().valid
    assert group in [entry.group_id for entry in listed]
    producer.abort_transaction()


def test_a_checkpoint_of_format_1_shows_its_offsets(weir):
    shutil.copytree(ROOT / "tests/formats/1/kafka", weir.folder, dirs_exist_ok=True)
    shown = subprocess.run(
        [program(), "status", "store", "--json"], cwd=weir.folder, capture_output=True, check=False
    )
    [partition] = json.loads(shown.stdout)["partitions"]
    assert [partition[key] for key in ("topic", "number", "offset")] == ["format-1-in", 0, 100]
