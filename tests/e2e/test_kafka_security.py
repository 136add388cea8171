"""Java-style security properties, against a broker that wants TLS and a login."""

import subprocess
from contextlib import closing

import pytest

from harness import Kafka
from weirdev.kafka import temporary_cluster

PASSWORD = "s3cret;phrase"
MODULE = "org.apache.kafka.common.security.plain.PlainLoginModule"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A client that goes around the guarded listener, and that listener's certificate."""
    folder = tmp_path_factory.mktemp("tls")
    store, certificate = folder / "broker.p12", folder / "broker.pem"
    keytool = ["keytool", "-keystore", store, "-storepass", "changeit", "-alias", "broker"]
    subject = ["-keyalg", "EC", "-dname", "CN=broker", "-ext", "SAN=ip:127.0.0.1"]
    subprocess.run([*keytool, "-genkeypair", *subject], check=True)
    subprocess.run([*keytool, "-exportcert", "-rfc", "-file", certificate], check=True)
    properties = {
        "listener.security.protocol.map": "CLIENT:SASL_SSL,DIRECT:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "ssl.keystore.location": store,
        "ssl.keystore.password": "changeit",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.client.plain.sasl.jaas.config": f'{MODULE} required user_job="{PASSWORD}";',
    }
    with temporary_cluster(properties=properties) as cluster, closing(Kafka(cluster)) as kafka:
        yield kafka, certificate


def copy_job(secured, password=PASSWORD, **changes):
    kafka, certificate = secured
    source, sink = kafka.topic("in"), kafka.topic("out")
    kafka.produce(source, [{"id": 1}])
    login = f'org.apache.flink.kafka.shaded.{MODULE} required username="job" password="{password}";'
    options = {
        "scan.bounded.mode": "latest-offset",
        "properties.security.protocol": "SASL_SSL",
        "properties.sasl.mechanism": "PLAIN",
        "properties.sasl.jaas.config": login,
        "properties.ssl.truststore.type": "PEM",
        "properties.ssl.truststore.location": certificate,
        **changes,
    }
    sql = f"""
        CREATE TABLE a (id INT) {kafka.table(source, options)};
        CREATE TABLE b (id INT) {kafka.table(sink, options)};
        INSERT INTO b SELECT id FROM a;"""
    return sql, sink


def test_a_job_logs_in_over_tls_and_keeps_its_password_to_itself(secured, weir):
    sql, sink = copy_job(secured)
    job = weir.run(sql)
    assert secured[0].rows(sink) == [{"id": 1}]
    stored = b"".join(p.read_bytes() for p in weir.checkpoints.rglob("*") if p.is_file())
    assert PASSWORD not in job.log
    assert PASSWORD.encode() not in stored


def test_a_wrong_password_stops_the_job_without_being_shown(secured, weir):
    log = weir.run(copy_job(secured, "not-the-phrase")[0], expect=1).log
    assert "cannot log in to Kafka" in log
    assert "not-the-phrase" not in log


def test_a_certificate_that_is_not_trusted_stops_the_job(secured, weir):
    sql, _ = copy_job(secured, **{"properties.ssl.truststore.location": None})
    assert "certificate verify failed" in weir.run(sql, expect=1).log


def test_a_refused_property_does_not_show_its_secret(secured, weir):
    sql, _ = copy_job(secured, **{"properties.ssl.truststore.password": "store-phrase"})
    log = weir.run(sql, expect=2).log
    assert "'properties.ssl.truststore.password' is not supported" in log
    assert "store-phrase" not in log
