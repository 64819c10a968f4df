"""The bodies of the HTTP API that are not records of a topic."""

from datetime import datetime
from typing import Literal, Self

from msgspec import UNSET, Struct, UnsetType

from nextpick.schemas.records import Command, Erased, Timestamp


class HttpCommand(Command, kw_only=True):
    """A command. Its `timestamp` defaults to now."""

    timestamp: Timestamp | UnsetType = UNSET  # type: ignore[assignment]

    def at(self, now: float) -> Self:
        if self.timestamp is UNSET:
            self.timestamp = now
        return self


class PredictRequest(HttpCommand, kw_only=True):
    """A request for the list for now."""

    command: Literal["predict"] = "predict"


class Accepted(Struct):
    """Kafka has these events."""

    accepted: int


class ErasureReceipt(Struct):
    """What a request at `timestamp` erased. Earlier events are kept out for good."""

    user: str
    timestamp: datetime
    erased: Erased


class Problem(Struct, omit_defaults=True):
    """Why a request failed. `index` is the place of the bad element in an array."""

    reason: str
    detail: str
    index: int | None = None
