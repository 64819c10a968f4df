"""A client for the workers' HTTP API."""

import os
import random
import ssl
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Self, get_args
from urllib.parse import quote

import msgspec
import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader, SSLError

from nextpick.schemas import limits
from nextpick.schemas.errors import NextpickError, Reason, Refusal
from nextpick.schemas.http import Problem
from nextpick.schemas.records import Prediction
from nextpick.service import Id, Record, Service, encode

_RETRIED = (429, 502, 503, 504)  # A worker sends 503, and a proxy before it may send the others.
_FIRST_WAIT, _LONGEST_WAIT = 0.05, 1.0
_CONNECTIONS = 16


class Unavailable(NextpickError):
    """No worker answered in time. The request may have taken effect all the same."""


class Client(Service):
    """Talks to any one worker, or to a load balancer before them all. Threads may share it.

    The token defaults to NEXTPICK_API_TOKEN. A request is retried for up to `timeout` seconds,
    and then raises `Unavailable`. For https, `ca_file` replaces the system's authorities.
    """

    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        timeout: float = 10.0,
        ca_file: str | os.PathLike[str] | None = None,
    ) -> None:
        token = (token or os.environ.get("NEXTPICK_API_TOKEN", "").rpartition(",")[2]).strip()
        if not (token and token.isascii() and token.isprintable()):
            raise NextpickError("the API needs its token: pass `token`, or set NEXTPICK_API_TOKEN")
        if not _is_address(url):
            raise NextpickError("`url` is not an address like http://127.0.0.1:8080")
        if not timeout > 0:
            raise NextpickError("`timeout` must be more than 0 seconds")
        if ca_file and not url.startswith("https"):
            raise NextpickError("`ca_file` is for TLS: start `url` with https://")
        try:
            tls = ssl.create_default_context(cafile=ca_file) if url.startswith("https") else None
        except OSError as error:
            raise NextpickError(f"cannot read certificates from {ca_file}: {error}") from None
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self.url, self.timeout = url.rstrip("/"), timeout
        self._pool = urllib3.PoolManager(
            headers=headers, maxsize=_CONNECTIONS, retries=False, ssl_context=tls
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool.clear()

    def send(self, command: Record) -> Prediction:
        if command.get("command") == "predict":
            reply = self._request("POST", "/v1/predict", encode(command))
        else:  # With an id, a retry is not taken for a second command.
            reply = self._request(
                "POST", "/v1/commands", encode({"id": uuid.uuid4().hex, **command})
            )
        return msgspec.json.decode(reply, type=Prediction)

    def export(self, user: Id) -> list[dict[str, Any]]:
        segment = quote(str(user), safe="").replace(".", "%2E")
        lines = self._request("GET", f"/v1/users/{segment}")
        return msgspec.json.Decoder(dict[str, Any]).decode_lines(lines)

    def _learn(self, events: list[dict[str, Any]]) -> None:
        """A request holds one user's events, so those before a refused request stay learned."""
        by_user = defaultdict(list)
        for event in events:
            by_user[str(event.get("user"))].append(encode(event))
        for parts in by_user.values():
            for body in _arrays(parts):
                self._request("POST", "/v1/events", body)

    def _request(self, method: str, path: str, body: bytes | None = None) -> bytes:
        deadline, wait = time.monotonic() + self.timeout, _FIRST_WAIT
        while True:
            limit, asked = urllib3.Timeout(total=max(deadline - time.monotonic(), 0.001)), None
            try:
                reply = self._pool.request(
                    method, self.url + path, body=body, timeout=limit, redirect=False
                )
            except SSLError as error:
                raise NextpickError(
                    f"TLS to {self.url} failed: {error}. Check the address, and `ca_file`"
                ) from None
            except HTTPError as error:
                cause = type(error).__name__  # Its text can hold the path, and so a user's id.
            else:
                if reply.status not in _RETRIED:
                    return _content(reply)
                cause, asked = f"status {reply.status}", _retry_after(reply)
            pause = asked or wait * random.uniform(0.5, 1)
            if time.monotonic() + pause >= deadline:
                raise Unavailable(
                    f"{self.url} did not answer within {self.timeout:g} s ({cause}): "
                    "check that the workers run and are ready, or raise `timeout`"
                )
            time.sleep(pause)
            wait = min(2 * wait, _LONGEST_WAIT)


def _is_address(url: str) -> bool:
    try:
        parts = urllib3.util.parse_url(url)
    except HTTPError:
        return False
    return url.startswith(("http://", "https://")) and bool(parts.host) and not parts.auth


def _retry_after(reply: urllib3.BaseHTTPResponse) -> float | None:
    try:
        return urllib3.Retry().get_retry_after(reply)
    except InvalidHeader:
        return None


def _content(reply: urllib3.BaseHTTPResponse) -> bytes:
    if reply.status == 200:
        return reply.data
    try:
        problem = msgspec.json.decode(reply.data, type=Problem)
    except ValueError:
        raise NextpickError(f"status {reply.status}, not from nextpick: check `url`") from None
    if problem.reason == "unknown_user":
        return b""
    for reason in get_args(Reason):
        if problem.reason == reason:
            raise Refusal(reason, problem.detail)
    raise NextpickError(f"status {reply.status}, {problem.reason}: {problem.detail}")


def _arrays(parts: list[bytes]) -> Iterator[bytes]:
    """JSON arrays within the API's limits."""
    for start in range(0, len(parts), limits.ARRAY_LENGTH):
        some = parts[start : start + limits.ARRAY_LENGTH]
        body = b"[%b]" % b",".join(some)
        if len(body) <= limits.RECORD_BYTES or len(some) == 1:
            yield body
        else:
            yield from _arrays(some[: len(some) // 2])
            yield from _arrays(some[len(some) // 2 :])
