"""How the API says no."""

import msgspec
from aiohttp import web

from nextpick.schemas.errors import Refusal
from nextpick.schemas.http import Problem

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Failure(Exception):
    def __init__(self, status: int, reason: str, detail: str, index: int | None = None) -> None:
        self.status, self.problem = status, Problem(reason, detail, index)
        self.headers = _HEADERS.get(status, {})

    @classmethod
    def of(cls, refusal: Refusal, status: int = 400, index: int | None = None) -> "Failure":
        return cls(status, refusal.reason, refusal.detail, index)

    def response(self) -> web.Response:
        body = msgspec.json.encode(self.problem)
        return web.Response(
            status=self.status, body=body, content_type="application/json", headers=self.headers
        )


def unavailable(detail: str) -> Failure:
    return Failure(503, "unavailable", f"{detail}: try again, which is always safe")
