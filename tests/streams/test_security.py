"""TLS, SASL, OAuth and ACLs, against a real broker that demands them."""

import json
import os
import subprocess
import sys
import time

import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from kafka import admin as kafka_admin

from nextpick.deploy.broker import LocalKafka, free_port
from nextpick.streams.kafka.cluster import Cluster
from nextpick.streams.kafka.settings import Connection, NewTopics
from tests.rig import ROOT, T0, Rig, names, nextpick, until, usage
from tests.streams.token_server import SECRET, TokenServer

PASSWORD = "correct-horse-7"
# The table in docs/operations.md.
WORKER_ACLS = {
    "TOPIC": ["CREATE", "READ", "WRITE", "DESCRIBE_CONFIGS"],
    "GROUP": ["READ"],
    "TRANSACTIONAL_ID": ["WRITE"],
}
CLIENT_ACLS = {"usage": "WRITE", "calls": "WRITE", "commands": "WRITE", "predictions": "READ"}


@pytest.fixture(scope="module")
def secure(real_kafka, tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("secure"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    client = authority.issue_cert("client.example", common_name="client")
    client.private_key_pem.write_to_path(folder / "client.key")
    client.cert_chain_pems[0].write_to_path(folder / "client.pem")
    server = authority.issue_cert("127.0.0.1")
    key = serialization.load_pem_private_key(server.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "server.pem").write_bytes(key + server.cert_chain_pems[0].bytes())
    ports = {name: free_port() for name in ("PLAINTEXT", "SSL", "SASL_SSL")}
    modules = "org.apache.kafka.common.security"
    scram = f"{modules}.scram.ScramLoginModule required;"
    properties = {
        "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
        "auto.create.topics.enable": "false",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:client",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(folder / "server.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(folder / "ca.pem"),
        "ssl.principal.mapping.rules": "RULE:^.*CN=([a-z]+).*$/$1/",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        # Kafka's own validator of unsigned tokens. It checks their subject, scope and expiry.
        "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": f"{modules}.oauthbearer."
        'OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker" '
        'unsecuredValidatorRequiredScope="kafka";',
        "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": "3600000",
        "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.sasl_ssl.plain.sasl.jaas.config": f"{modules}.plain.PlainLoginModule "
        f'required user_worker="{PASSWORD}" user_app="{PASSWORD}";',
    }
    with LocalKafka(folder / "kafka", ports["PLAINTEXT"], properties) as broker:
        with Rig(broker.address, folder).admin() as admin:
            for user in ("worker", "app"):
                for mechanism in ("SCRAM-SHA-256", "SCRAM-SHA-512"):
                    login = kafka_admin.UserScramCredentialUpsertion(user, mechanism, PASSWORD)
                    admin.alter_user_scram_credentials([login])
        yield broker, ports, folder


@pytest.fixture
def rig(secure, tmp_path):
    with Rig(secure[0].address, tmp_path, partitions=2) as made:
        made.flags = []
        yield made


def environment(secure, rig, user, mechanism="PLAIN", **changes):
    _, ports, folder = secure
    settings = {"topic_prefix": rig.prefix, "ssl_ca_file": folder / "ca.pem", "partitions": 2}
    if mechanism == "OAUTHBEARER":
        settings |= {"security_protocol": "SASL_SSL", "sasl_mechanism": mechanism}
    elif mechanism:
        settings |= {"security_protocol": "SASL_SSL", "sasl_mechanism": mechanism}
        settings |= {"sasl_username": user, "sasl_password": PASSWORD}
    else:
        settings |= {"security_protocol": "SSL", "ssl_cert_file": folder / "client.pem"}
        settings |= {"ssl_key_file": folder / "client.key"}
    settings |= {"brokers": f"127.0.0.1:{ports[settings['security_protocol']]}"} | changes
    return os.environ | {f"NEXTPICK_{k.upper()}": str(v) for k, v in settings.items()}


def grant(rig, worker_acls, prefixes=None):
    wanted = [
        ("worker", kind, prefix, op)
        for kind, ops in worker_acls.items()
        for op in ops
        for prefix in (prefixes if prefixes and kind == "TOPIC" else [rig.prefix])
    ]
    wanted += [("app", "TOPIC", getattr(rig.topics, t), op) for t, op in CLIENT_ACLS.items()]
    acls = [
        kafka_admin.ACL(
            f"User:{user}",
            "*",
            kafka_admin.ACLOperation[operation],
            kafka_admin.ACLPermissionType.ALLOW,
            kafka_admin.ResourcePattern(
                kafka_admin.ResourceType[kind], name, kafka_admin.ACLResourcePatternType.PREFIXED
            ),
        )
        for user, kind, name, operation in wanted
    ]
    with rig.admin() as admin:
        assert not admin.create_acls(acls)["failed"]


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", None])
def test_the_worker_and_every_client_command(secure, rig, tmp_path, mechanism):
    grant(rig, WORKER_ACLS)
    worker = rig.worker("--model=mru", env=environment(secure, rig, "worker", mechanism)).ready()
    env, log = environment(secure, rig, "app", mechanism), tmp_path / "log.csv"
    log.write_text(f"user,timestamp,item\nu,{T0},mail\n")
    published = nextpick("publish", log, env=env)
    assert published.returncode == 0, published.stderr
    reply = nextpick("send", "predict", "--user=u", "--json", env=env)
    assert names(json.loads(reply.stdout)) == ["mail"]
    command = [sys.executable, "-m", "nextpick", "tail", "--from-start"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as tail:
        try:
            assert b"mail" in tail.stdout.readline()
        finally:
            tail.terminate()
    until(lambda: rig.unsaved() == 0)
    assert worker.stop() == 0
    assert PASSWORD not in worker.log + published.stderr + reply.stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sasl_password": "wrong-" + PASSWORD}, "uthentication"),
        ({"ssl_ca_file": ""}, "certificate verify failed"),
        ({"ssl_ca_file": "missing.pem"}, "cannot load a TLS file"),
        ({"security_protocol": "SSL"}, "must be one with SASL"),
        ({}, "AuthorizationFailed"),
    ],
)
def test_a_wrong_setting_gets_one_line_without_the_secret(secure, rig, change, cause):
    worker = rig.worker("--model=mru", env=environment(secure, rig, "worker", **change))
    assert worker.wait() == 1
    (line,) = worker.lines
    assert cause in line and PASSWORD not in line


@pytest.mark.parametrize(
    "missing", [{"GROUP": []}, {"TRANSACTIONAL_ID": []}, {"TOPIC": ["CREATE", "READ", "WRITE"]}]
)
def test_a_missing_acl_stops_the_worker(secure, rig, missing):
    grant(rig, WORKER_ACLS | missing)
    worker = rig.worker("--model=mru", env=environment(secure, rig, "worker"))
    assert worker.wait() == 1
    assert "ACLs" in worker.lines[-1] and "Traceback" not in worker.log


def test_rights_to_only_the_six_topics_are_enough(secure, rig):
    _, ports, folder = secure
    grant(rig, WORKER_ACLS, prefixes=list(rig.topics))
    login = {"sasl_mechanism": "PLAIN", "sasl_username": "worker", "sasl_password": PASSWORD}
    address = f"127.0.0.1:{ports['SASL_SSL']}"
    cluster = Cluster(Connection(address, rig.prefix, "SASL_SSL", folder / "ca.pem", **login))
    assert not cluster.prepare(NewTopics(partitions=2)).has_imports
    grant(rig, {"TOPIC": ["DESCRIBE"]})
    rig.create()
    assert not cluster.inspect().has_imports
    grant(rig, WORKER_ACLS)
    until(lambda: cluster.inspect().has_imports, 10)


@pytest.fixture
def issuer():
    with TokenServer(seconds=4).running() as server:
        yield server


def oauth(secure, rig, issuer, **changes):
    client = {"oauth_token_url": issuer.url, "oauth_client_id": "worker", "oauth_scope": "kafka"}
    client |= {"oauth_client_secret": SECRET, "oauth_extension": "cluster=one"}
    return environment(secure, rig, None, "OAUTHBEARER", **client | changes)


def test_a_worker_outlives_its_tokens_and_an_outage_of_their_endpoint(secure, rig, issuer):
    grant(rig, WORKER_ACLS)
    env = oauth(secure, rig, issuer)
    worker = rig.worker("--model=mru", "--session-seconds=10", env=env).ready()
    sent, issued = 0, len(issuer.tokens)
    while len(issuer.tokens) < issued + 2:  # Only an ended session asks for another.
        sent += len(rig.send("usage", usage("u", sent, "mail")))
        time.sleep(0.1)
        assert sent < 300
    assert rig.command("predict", "u")["events_seen"] == sent
    assert worker.metric("restarts_total") == 0 and worker.metric("recovery_seconds_count") == 1

    issuer.is_down = True
    until(lambda: issuer.refusals >= 2)
    rig.send("usage", usage("u", sent, "maps"))
    issuer.is_down = False
    assert rig.command("predict", "u")["events_seen"] == sent + 1

    provider = {"oauth_provider": "tests.streams.token_server:Provider"}
    env = environment(secure, rig, None, "OAUTHBEARER", **provider)
    reply = nextpick("send", "predict", "--user=u", "--json", env=env, cwd=ROOT)
    assert names(json.loads(reply.stdout)) == ["maps", "mail"]
    assert worker.stop() == 0 and "gave no token" in worker.log
    assert not [secret for secret in (SECRET, *issuer.tokens) if secret in worker.log]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"oauth_client_secret": SECRET + "!"}, "gave no token: HTTP Error 401"),
        ({"oauth_scope": "other"}, "Kafka refused the token"),
    ],
)
def test_a_refused_client_or_token_gets_one_line(secure, rig, issuer, change, cause):
    (line,) = nextpick("tail", env=oauth(secure, rig, issuer, **change)).stderr.splitlines()
    assert cause in line and SECRET not in line
