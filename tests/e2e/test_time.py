"""Late rows, ingestion time and the STATE_TTL hint, in whole jobs."""

import time

from harness.tail import EVENTS, PRINT, at, printed, wait_for_rows


def test_a_late_row_is_written_with_its_origin_and_the_watermark_that_it_missed(kafka, weir):
    topic, late = kafka.topic("in"), kafka.topic("late")
    sql = f"""
        CREATE TABLE a (`offset` BIGINT METADATA VIRTUAL, {EVENTS}) {kafka.table(topic)};
        CREATE TABLE late (ms BIGINT, `offset` BIGINT, `watermark` TIMESTAMP_LTZ(3))
        {kafka.table(late)};
        CREATE TABLE counts (n BIGINT) {PRINT};
        INSERT INTO counts SELECT /*+ LATE_ROWS(late) */ COUNT(*)
        FROM TUMBLE(TABLE a, DESCRIPTOR(t), INTERVAL '1' MINUTE)
        GROUP BY window_start, window_end;"""
    kafka.produce(topic, at(0, 1, 2, 61))
    job = weir.start(sql)
    wait_for_rows(job, 1)
    job.terminate()
    assert printed(job) == ["+I[2]"]

    kafka.produce(topic, at(0, 3))
    job = weir.start(sql)
    job.wait_until(lambda: kafka.rows(late), "the late row")
    job.terminate()
    assert printed(job) == []
    assert kafka.rows(late) == [{"ms": 3000, "offset": 3, "watermark": "1970-01-01 00:01:01Z"}]


def test_windows_in_ingestion_time_close_and_count_every_row(weir):
    sql = f"""
        CREATE TABLE a (
            id INT, t AS CURRENT_ROW_TIMESTAMP(), WATERMARK FOR t AS t - INTERVAL '0.001' SECOND
        ) WITH ('connector' = 'datagen', 'number-of-rows' = '3000');
        CREATE TABLE counts (n BIGINT) {PRINT};
        INSERT INTO counts SELECT COUNT(*)
        FROM TUMBLE(TABLE a, DESCRIPTOR(t), INTERVAL '0.02' SECOND)
        GROUP BY window_start, window_end;"""
    counts = [int(row[3:-1]) for row in printed(weir.run(sql, parallelism=2))]
    assert len(counts) > 1
    assert sum(counts) == 3000


def test_the_state_ttl_hint_is_for_its_own_query(kafka, weir):
    topic = kafka.topic("in")
    job = weir.start(f"""
        CREATE TABLE a (ms BIGINT) {kafka.table(topic)};
        CREATE TABLE counts (name STRING, n BIGINT) {PRINT};
        INSERT INTO counts SELECT /*+ STATE_TTL('a' = '10 ms') */ 'brief', COUNT(*)
        FROM a GROUP BY ms;
        INSERT INTO counts SELECT 'lasting', COUNT(*) FROM a GROUP BY ms;""")
    kafka.produce(topic, at(0, 1))
    wait_for_rows(job, 2)
    time.sleep(0.1)  # The TTL is by the clock.
    kafka.produce(topic, at(0, 1))
    wait_for_rows(job, 5)
    job.terminate()
    added = sorted(row for row in printed(job) if row.startswith("+"))
    assert added == ["+I[brief, 1]", "+I[brief, 1]", "+I[lasting, 1]", "+U[lasting, 2]"]
