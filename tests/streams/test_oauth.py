"""When tokens are fetched, and what a bad source says. test_security.py has them on a broker."""

from types import SimpleNamespace

import pytest

from nextpick.schemas.errors import NextpickError
from nextpick.streams.kafka import oauth
from nextpick.streams.kafka.connection import client_options
from nextpick.streams.kafka.settings import Connection
from tests.streams.token_server import SECRET, TokenServer


def tokens(**settings):
    settings = {"security_protocol": "SASL_SSL", "sasl_mechanism": "OAUTHBEARER"} | settings
    return client_options.__wrapped__(Connection(**settings))["sasl_oauth_token_provider"]


def client(url):
    return {"oauth_token_url": url, "oauth_client_id": "a:b", "oauth_client_secret": SECRET}


@pytest.fixture
def issuer():
    with TokenServer(seconds=100).running() as server:
        yield server


def test_a_token_is_reused_refreshed_early_and_kept_through_an_outage(issuer, monkeypatch):
    source = tokens(**client(issuer.url))

    def at(second):
        monkeypatch.setattr(oauth, "time", SimpleNamespace(time=lambda: second))
        return issuer.tokens.index(source.token())

    assert [at(0), at(74), at(76)] == [0, 0, 1]
    issuer.is_down = True
    assert [at(160), at(160.5), at(175)] == [1, 1, 1] and issuer.refusals == 2
    with pytest.raises(oauth.NoToken, match="503"):
        at(177)
    issuer.is_down = False
    assert at(179) == 2
    source.refused()
    assert [at(179.5), at(181)] == [2, 3]


@pytest.mark.parametrize(
    "reply", [b"<html>", b"{}", b'{"access_token": ""}', b'{"access_token": "a\\u0001b=c"}']
)
def test_a_reply_that_holds_no_token(issuer, reply):
    issuer.reply = reply
    with pytest.raises(oauth.NoToken):
        tokens(**client(issuer.url)).token()


def test_a_life_given_as_text(issuer):
    issuer.reply = b'{"access_token": "abc", "expires_in": "3599"}'
    assert tokens(**client(issuer.url)).token() == "abc"


def failing():
    raise KeyError(SECRET)


def test_a_provider_is_a_function_or_has_a_method():
    assert tokens(oauth_provider="secrets:token_hex").token()
    assert tokens(oauth_provider="tests.streams.token_server:Provider").token().endswith(".")
    with pytest.raises(oauth.NoToken, match="not a tuple"):
        tokens(oauth_provider="sys:exc_info").token()
    with pytest.raises(oauth.NoToken, match=r"raised KeyError$"):
        tokens(oauth_provider=f"{__name__}:failing").token()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "needs either"),
        (client("https://127.0.0.1/") | {"oauth_provider": "a:b"}, "needs either"),
        (client("http://login.invalid/token"), "must be https"),
        (client("file:///token"), "must be https"),
        (client("https://[/token"), "must be https"),
        ({"oauth_provider": "no.such:thing"}, "cannot load"),
        ({"oauth_provider": "os:sep"}, "must be a function"),
        ({"oauth_provider": "os:getcwd", "oauth_extension": ("auth=x",)}, "NAME=VALUE"),
        ({"oauth_provider": "a:b", "sasl_mechanism": "PLAIN"}, "must be OAUTHBEARER"),
        ({"oauth_provider": "a:b", "security_protocol": "SSL"}, "one with SASL"),
    ],
)
def test_settings_that_cannot_work(settings, cause):
    with pytest.raises(NextpickError, match=cause):
        tokens(**settings)
