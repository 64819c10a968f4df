"""Tokens for OAUTHBEARER: from a client-credentials endpoint, or from the user's own provider.

A client asks for one whenever it connects. A broker ends a session when its token expires, and the
client then connects again and repeats its request.
"""

import asyncio
import base64
import inspect
import logging
import re
import ssl
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from http.client import HTTPException
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from urllib.parse import quote_plus, urlencode, urlsplit
from urllib.request import Request, urlopen

import msgspec
from aiokafka import abc
from kafka.net.sasl import oauth

from nextpick.schemas.errors import NextpickError
from nextpick.streams.kafka.settings import Connection

log = logging.getLogger(__name__)

_REFRESH_SHARE = 0.75  # Of a token's life.
_BRIEF_SECONDS = 5.0  # The life assumed where none is given. A burst of connections shares one.
_RETRY_SECONDS = 1.0
_REPLY_BYTES = 2**20
_TOKEN = re.compile(r"[!-~]+")
_EXTENSION = re.compile(r"(?!auth=)([A-Za-z]+)=([ -~]+)")  # RFC 7628, section 3.1.


class NoToken(ConnectionError):
    """Both Kafka clients take this for a failed connection, and try again."""


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = _BRIEF_SECONDS


class Tokens(abc.AbstractTokenProvider, oauth.AbstractTokenProvider):  # type: ignore[misc]
    """One for all of a process's clients. Raises `NextpickError` on settings that cannot work."""

    def __init__(self, connection: Connection) -> None:
        self._fetch = _source(connection)
        pairs = [_EXTENSION.fullmatch(text) for text in connection.oauth_extension]
        if None in pairs:
            raise NextpickError("--oauth-extension is NAME=VALUE, with only letters in NAME")
        self._extensions = {pair[1]: pair[2] for pair in pairs if pair}
        self._turn = threading.Lock()
        self._token = self._failure = ""
        self._fetched_at = self._refresh_at = self._expires_at = 0.0

    def token(self) -> str:
        """Blocks while it fetches. While the source fails, the last token serves out its life."""
        with self._turn:
            if time.time() >= self._refresh_at:
                self._refresh()
            if self._failure and time.time() >= self._expires_at:
                raise NoToken(self._failure)
            return self._token

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def refused(self) -> None:
        """The token may have been revoked, or its key replaced."""
        self._refresh_at = min(self._refresh_at, self._fetched_at + _RETRY_SECONDS)

    def _refresh(self) -> None:
        asked_at = time.time()
        try:
            grant = self._fetch()
            if not _TOKEN.fullmatch(grant.access_token):
                raise NoToken("the token is empty, or has spaces or control characters")
        except NoToken as error:
            if self._token and not self._failure:
                log.warning("%s", error)
            self._failure, self._refresh_at = str(error), time.time() + _RETRY_SECONDS
        else:
            self._token, self._failure, self._fetched_at = grant.access_token, "", asked_at
            self._refresh_at = asked_at + grant.expires_in * _REFRESH_SHARE
            self._expires_at = asked_at + grant.expires_in


def _source(connection: Connection) -> Callable[[], _Grant]:
    client = connection.oauth_token_url, connection.oauth_client_id, connection.oauth_client_secret
    if connection.oauth_provider and not any(client):
        return partial(_from_provider, _provider(connection.oauth_provider))
    if connection.oauth_provider or not all(client):
        raise NextpickError(
            "OAUTHBEARER needs either --oauth-provider, or --oauth-token-url, --oauth-client-id "
            "and NEXTPICK_OAUTH_CLIENT_SECRET"
        )
    url, name, secret = map(str, client)
    _require_private(url)
    form = {"grant_type": "client_credentials"}
    form |= {"scope": connection.oauth_scope} if connection.oauth_scope else {}
    request = Request(url, urlencode(form).encode(), {"Accept": "application/json"})
    login = base64.b64encode(f"{quote_plus(name)}:{quote_plus(secret)}".encode()).decode()
    request.add_unredirected_header("Authorization", f"Basic {login}")  # RFC 6749, section 2.3.1.
    trust = ssl.create_default_context()
    if connection.ssl_ca_file:
        trust.load_verify_locations(connection.ssl_ca_file)
    return partial(_from_endpoint, request, trust)


def _require_private(url: str) -> None:
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    is_local = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "::1", "localhost")
    if not (parts.scheme == "https" or is_local) or "@" in parts.netloc:
        raise NextpickError(
            "--oauth-token-url must be https://HOST/PATH, as the client secret is sent to it"
        )


def _from_endpoint(request: Request, trust: ssl.SSLContext) -> _Grant:
    try:
        with urlopen(request, timeout=5, context=trust) as reply:
            return msgspec.json.decode(reply.read(_REPLY_BYTES), type=_Grant, strict=False)
    except (OSError, HTTPException, ValueError) as error:
        raise NoToken(f"--oauth-token-url gave no token: {error}") from None


def _provider(name: str) -> Callable[[], Any]:
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        found = resolve_name(name)
        found = found() if isinstance(found, type) else found
    except Exception as error:  # The user's code may raise anything.
        raise NextpickError(
            f"cannot load --oauth-provider ({type(error).__name__}: {error}): it must be "
            "package.module:name, installed or in the current folder"
        ) from None
    provider: Callable[[], Any] = getattr(found, "token", found)
    if not callable(provider):
        raise NextpickError("--oauth-provider must be a function, or have a `token` method")
    return provider


def _from_provider(provider: Callable[[], Any]) -> _Grant:
    try:
        token = provider()
        token = asyncio.run(token) if inspect.iscoroutine(token) else token
    except Exception as error:  # Its text could hold a secret.
        raise NoToken(f"--oauth-provider raised {type(error).__name__}") from None
    if not isinstance(token, str):
        raise NoToken(f"--oauth-provider must return a str, not a {type(token).__name__}")
    return _Grant(token)
