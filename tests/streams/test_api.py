"""The HTTP API of real workers, on real Kafka."""

import json
import resource
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import ExitStack
from urllib.parse import quote

import pytest
import trustme

from nextpick.schemas import limits
from nextpick.streams.kafka.topics import partition_of
from tests.rig import T0, TOKEN, Rig, call, names, nextpick, until, usage

USERS = [next(f"u{n}" for n in range(99) if partition_of(f"u{n}", 4) == p) for p in range(4)]


def shared(*workers):
    until(lambda: all(w.ready().metric("partitions") == 4 / len(workers) for w in workers))
    return workers


@pytest.fixture(scope="module")
def site(kafka, tmp_path_factory):
    with Rig(kafka.address, tmp_path_factory.mktemp("api")).create() as rig:
        rotating = rig.worker(f"--api-token=next-token,{TOKEN}", api=True)
        shared(rotating, rig.worker(api=True))
        yield rig


def ok(worker, *request, **options):
    status, reply = worker.request(*request, **options)
    assert status == 200, reply
    return reply


def test_either_worker_gives_the_list_that_kafka_gives(site):
    for user in USERS:
        site.send("usage", [usage(user, 700 * n, f"app{n * n % 9}") for n in range(80)])
        through_kafka = site.command("predict", user, 60_000, wifi="home", explain=True)
        asked = {"user": user, "timestamp": T0 + 60_000, "wifi": "home", "explain": True}
        for worker in site.workers:
            reply = ok(worker, "/v1/predict", asked)
            assert (reply["items"], reply["events_seen"]) == (through_kafka["items"], 80)


def test_a_predict_after_events_sees_them_or_says_that_it_is_behind(site):
    fresh = 0
    for n in range(40):
        writer, reader = site.workers[n % 2], site.workers[n // 2 % 2]
        assert ok(writer, "/v1/events", usage("writer", n, "a")) == {"accepted": 1}
        reply = ok(reader, "/v1/predict", {"user": "writer"})
        assert reply["events_seen"] == n + 1 or reply["behind"]
        fresh += reply["events_seen"] == n + 1
    assert fresh


def test_commands_export_and_erasure(site):
    first, second = site.workers
    user, path = "José / 100%", "/v1/users/" + quote("José / 100%", safe="")
    events = [usage(user, 0, "a"), usage(user, 1, "b"), call(user, 2, "c1"), usage(user, 3, "c")]
    assert ok(first, "/v1/events", events) == {"accepted": 4}
    site.expect("predictions", 2, user=user)

    def command(action, **fields):
        return names(ok(second, "/v1/commands", {"user": user, "command": action, **fields}))

    assert sorted(command("undo")) == ["a", "b"]
    assert command("pin", item="z")[0] == "z"
    assert command("hide", item="a") == ["z", "b"]
    lines = ok(first, path)
    assert {line.get("item", line.get("contact")) for line in lines} == {*"abcz", "c1", None}
    receipt = ok(second, path, method="DELETE")
    assert receipt["erased"] == {"events": 3, "items": 3, "domains": ["app", "call"]}
    assert [line["command"] for line in ok(first, path)] == ["forget"]
    assert ok(first, "/v1/users/mistyped", method="DELETE")["erased"]["events"] == 0
    assert first.request("/v1/users/nobody")[0] == 404
    late = {"user": user, "command": "pin", "item": "a", "timestamp": T0}
    assert first.request("/v1/commands", late)[0] == 409
    assert all("José" not in worker.log and "Jos%C3" not in worker.log for worker in site.workers)


@pytest.mark.parametrize(
    ("path", "body", "status", "named"),
    [
        ("/v1/predict", {}, 400, "user"),
        ("/v1/predict", {"user": "u", "k": 0}, 400, "k"),
        ("/v1/predict", {"user": "u", "command": "forget"}, 400, "command"),
        ("/v1/predict", b"{", 400, "truncated"),
        ("/v1/predict", b" " * (limits.RECORD_BYTES + 1), 413, "at most"),
        ("/v1/events", [usage("bad", 0, "a"), {"user": "bad", "item": "a"}], 400, "timestamp"),
        ("/v1/events", {"user": "bad", "timestamp": T0, "contact": "c"}, 400, "direction"),
        ("/v1/events", [usage("bad", 0, "a"), usage("other", 0, "a")], 400, "user"),
        ("/v1/commands", {"user": "bad", "command": "pin"}, 400, "item"),
        ("/v1/users/%FF", None, 400, "user"),
        ("/v1/predict", None, 405, "POST"),
        ("/v2", None, 404, "openapi"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_refused_by_name_and_nothing_of_it_is_sent(site, path, body, status, named):
    got, problem = site.workers[0].request(path, body)
    assert got == status and named in problem["detail"]
    assert ok(site.workers[0], "/v1/predict", {"user": "bad"})["events_seen"] == 0


def test_it_needs_a_token_and_takes_two_in_a_rotation(site):
    rotating, other = site.workers
    for token in (None, "wrong", TOKEN[:-1], "é"):
        assert rotating.request("/v1/predict", {"user": "u"}, token=token)[0] == 401
    assert rotating.request("/v1/partitions", token="next-token")[0] == 200
    assert other.request("/v1/partitions", token="next-token")[0] == 401
    assert "NEXTPICK_API_TOKEN" in nextpick("worker", *site.flags, "--api-port=0").stderr


def test_schemathesis_finds_no_server_error(site, tmp_path):
    url = f"http://127.0.0.1:{site.workers[0].api_port}/openapi.json"
    command = [sys.executable, "-m", "schemathesis.cli", "run", url, "--seed=1", "-n", "25"]
    command += ["-c", "not_a_server_error,status_code_conformance", "--phases=coverage,fuzzing"]
    command += ["-H", f"Authorization: Bearer {TOKEN}", "--suppress-health-check=all"]
    run = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=600)
    assert run.returncode == 0 and " passed" in run.stdout, run.stdout[-3000:] + run.stderr


def test_idle_connections_do_not_use_up_the_files(site):
    worker = site.workers[0]
    files = resource.prlimit(worker.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(worker.process.pid, resource.RLIMIT_NOFILE, (512, files[1]))
    with ExitStack() as stack:
        for _ in range(600):
            last = stack.enter_context(socket.create_connection(("127.0.0.1", worker.port), 20))
        assert worker.get("/healthz") and worker.metric("process_open_fds") < 400
        assert last.recv(1) == b""
    resource.prlimit(worker.process.pid, resource.RLIMIT_NOFILE, files)


def test_a_frozen_owner_means_503_and_a_restart_means_no_gap(rig):
    first, second = shared(*(rig.worker("--model=mru", api=True) for _ in range(2)))
    rig.send("usage", *(usage(user, 0, "a") for user in USERS))
    rig.settle()

    def statuses():
        return sorted(first.request("/v1/predict", {"user": user})[0] for user in USERS)

    second.process.send_signal(signal.SIGSTOP)
    assert statuses() == [200, 200, 503, 503]
    second.process.send_signal(signal.SIGCONT)
    shared(first, second)
    replies, stop = [], threading.Event()

    def ask():
        while not stop.wait(0.02):
            replies.extend(first.request("/v1/predict", {"user": user}) for user in USERS)

    asking, misses = threading.Thread(target=ask), first.metric("cache_misses_total")
    asking.start()
    try:
        assert second.stop() == 0
        shared(first)
        shared(first, rig.worker("--model=mru", api=True))
    finally:
        stop.set()
        asking.join()
    assert {status for status, _ in replies} <= {200, 503}
    answered = [reply for status, reply in replies if status == 200]
    assert all(names(reply) == ["a"] for reply in answered)
    assert any(reply.get("behind") for reply in answered)  # By the former owner.
    assert first.metric("cache_misses_total") == misses + 2  # It kept its own two users.


def test_tls_between_clients_and_workers(rig, tmp_path):
    authority, both = trustme.CA(), tmp_path / "both.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(both)
    flags = "--model=mru", f"--api-cert-file={both}"
    worker, _ = shared(rig.worker(*flags, api=True), rig.worker(*flags, api=True))
    trusting = ssl.create_default_context()
    authority.configure_trust(trusting)
    for user in USERS:
        body = json.dumps({"user": user, "timestamp": time.time()}).encode()
        url = f"https://127.0.0.1:{worker.api_port}/v1/predict"
        request = urllib.request.Request(url, body, {"Authorization": f"Bearer {TOKEN}"})
        with urllib.request.urlopen(request, context=trusting, timeout=20) as reply:
            assert json.load(reply)["user"] == user
    with pytest.raises(OSError):
        worker.request("/v1/predict", {"user": "u"})
