"""Other tests prove nothing unless the reader hides aborted rows and the proxy's faults bite."""

import pytest

from harness import Fault, assert_same_rows


def transactional(kafka, name):
    producer = kafka.producer({"transactional.id": name, "bootstrap.servers": kafka.address})
    producer.init_transactions(60)
    return producer


def commit(kafka, producer, topic, rows):
    producer.begin_transaction()
    kafka.produce(topic, rows, producer=producer)
    producer.commit_transaction(60)


def test_reader_sees_only_committed_rows(kafka):
    topic = kafka.topic(partitions=2)
    producer = transactional(kafka, topic)
    commit(kafka, producer, topic, [{"n": 1}])
    producer.begin_transaction()
    kafka.produce(topic, [{"n": 2}], producer=producer)
    assert kafka.has_open_transaction(topic)
    producer.abort_transaction(60)

    assert kafka.rows(topic) == [{"n": 1}]
    assert len(kafka.records(topic, committed=False)) == 2


def test_a_repeated_row_is_a_difference():
    with pytest.raises(AssertionError, match="1 repeated"):
        assert_same_rows([{"n": 1}, {"n": 1}], [{"n": 1}])


@pytest.mark.parametrize("loss", ["drop_request", "drop_reply"])
def test_a_lost_message_makes_the_client_resend(proxied_kafka, proxy, loss):
    topic = proxied_kafka.topic()
    producer = transactional(proxied_kafka, topic)
    fault = proxy.inject(Fault(**{loss: True}))
    commit(proxied_kafka, producer, topic, [{"n": 1}])

    assert fault.struck.is_set()
    assert proxy.end_txn_count >= 2
    assert proxied_kafka.rows(topic) == [{"n": 1}]


def test_a_late_request_commits_the_next_transaction(proxied_kafka, proxy):
    topic = proxied_kafka.topic()
    producer = transactional(proxied_kafka, topic)
    proxy.inject(Fault(drop_request=True, keep=True))
    commit(proxied_kafka, producer, topic, [{"n": 1}])
    producer.begin_transaction()
    proxied_kafka.produce(topic, [{"n": 2}], producer=producer)

    assert proxy.release() == 0
    assert proxied_kafka.rows(topic) == [{"n": 1}, {"n": 2}]
