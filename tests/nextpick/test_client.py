"""The HTTP client, against a scripted server on loopback."""

import json
import ssl
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from nextpick import Client, NextpickError, Refusal, Unavailable, client
from nextpick.schemas import limits

LIST = {
    "user": "u",
    "domain": "app",
    "model": "mru",
    "timestamp": "2024-01-01T00:00:00Z",
    "trigger": "request",
    "id": "http",
    "events_seen": 1,
    "items": [{"item": "a", "score": 0}],
}
OK, HANG_UP, SILENCE = (200, LIST, {}), None, ()


@contextmanager
def server(*script, tls=None):
    """Gives its address and the requests that it got. The last reply repeats."""
    got, stopped = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            got.append((self.path, body, self.headers["Authorization"]))
            reply = script[min(len(got), len(script)) - 1]
            if reply == SILENCE:
                stopped.wait()
            elif reply:
                self.send_response(reply[0])
                for header in reply[2].items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(json.dumps(reply[1]).encode())

        do_GET = do_POST = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        if tls:
            running.socket = tls.wrap_socket(running.socket, server_side=True)
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        try:
            yield f"http{'s' * bool(tls)}://127.0.0.1:{running.server_port}", got
        finally:
            stopped.set()
            running.shutdown()


@pytest.fixture
def pauses(monkeypatch):
    """The client's sleeps pass at once, on a clock of its own."""
    taken = []

    class Clock:
        sleep = taken.append
        monotonic = staticmethod(lambda: time.monotonic() + sum(taken))

    monkeypatch.setattr(client, "time", Clock)
    return taken


def test_a_command_is_retried_as_asked_and_stays_the_same_command(pauses):
    with server((503, {}, {"Retry-After": "3"}), HANG_UP, OK) as (url, got):
        assert Client(url, "secret").undo("u").items[0].item == "a"
    assert pauses[0] == 3 > pauses[1]
    assert got == [got[0]] * 3
    assert json.loads(got[0][1])["id"]
    assert got[0][2] == "Bearer secret"


def test_it_gives_up_by_the_deadline(pauses):
    busy = 503, {}, {"Retry-After": "4"}
    with server(busy) as (url, _), pytest.raises(Unavailable, match="status 503"):
        Client(url, "secret").predict("u")
    assert pauses == [4, 4]


def test_a_silent_server_does_not_hang_it_and_the_error_names_no_user():
    with server(SILENCE) as (url, _), pytest.raises(Unavailable) as raised:
        Client(url, "secret", timeout=0.1).export("someone")
    assert "someone" not in str(raised.value)


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        ((400, {"reason": "invalid_field", "detail": "`k` is bad"}, {}), Refusal, "`k` is bad"),
        ((401, {"reason": "unauthorized", "detail": "send it"}, {}), NextpickError, "unauthorized"),
        ((307, "moved", {"Location": "/elsewhere"}), NextpickError, "check `url`"),
    ],
)
def test_other_failures_are_not_retried(reply, error, message):
    with server(reply) as (url, got), pytest.raises(error, match=message):
        Client(url, "secret").predict("u")
    assert len(got) == 1


def test_events_go_in_arrays_of_one_user_within_the_limits():
    wide = {"item": "a" * 256, "wifi": "w" * 256, "cell": "c" * 256}
    events = [{"user": n % 2, "timestamp": n, **wide} for n in range(2200)]
    with server(OK) as (url, got):
        Client(url, "secret").learn(events)
    arrays = [json.loads(body) for _, body, _ in got]
    assert max(len(body) for _, body, _ in got) <= limits.RECORD_BYTES
    assert all(len({event["user"] for event in array}) == 1 for array in arrays)
    assert [event for array in arrays for event in array] == events[::2] + events[1::2]


@pytest.mark.parametrize(("user", "path"), [("a/b?c", "a%2Fb%3Fc"), ("..", "%2E%2E")])
def test_a_user_id_stays_one_segment_of_the_path(user, path):
    with server(OK) as (url, got):
        Client(url + "/", "secret").export(user)
    assert got[0][0] == f"/v1/users/{path}"


def test_tls_is_verified():
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with server(OK, tls=tls) as (url, got), authority.cert_pem.tempfile() as ca_file:
        with pytest.raises(NextpickError, match="ca_file"):
            Client(url, "secret").predict("u")
        assert got == []
        assert Client(url, "secret", ca_file=ca_file).predict("u").events_seen == 1


@pytest.mark.parametrize("url", ["127.0.0.1:8080", "http://127.0.0.1:99999", "http://"])
def test_a_wrong_address_is_refused_at_once(url):
    with pytest.raises(NextpickError, match="not an address"):
        Client(url, "secret")


def test_the_token_comes_from_the_environment(monkeypatch):
    with server(OK) as (url, got):
        monkeypatch.delenv("NEXTPICK_API_TOKEN", raising=False)
        with pytest.raises(NextpickError, match="NEXTPICK_API_TOKEN"):
            Client(url)
        monkeypatch.setenv("NEXTPICK_API_TOKEN", "old,new\n")
        Client(url).predict("u")
    assert got[0][2] == "Bearer new"
