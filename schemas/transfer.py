"""A user's history as it is exported, and as `nextpick import` sends it to the workers."""

from collections.abc import Iterable, Iterator
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from nextpick.schemas import limits
from nextpick.schemas.records import Call, Command, DomainName, Name, Usage

_Time = Annotated[float, Meta(ge=0, le=1e11)]
_Count = Annotated[int, Meta(ge=0, lt=2**31)]
_Item = Annotated[str, Meta(min_length=1, max_length=limits.ID_LENGTH)]
_Hash = Annotated[str, Meta(pattern="^[0-9a-f]{16}$")]

_PARCEL_LINES = 400  # A worker takes one in a millisecond or two.


class Removed(Struct, tag_field="about", tag="removed"):
    """Items, by their hash, with the time up to which their events are kept out."""

    user: Name
    domain: DomainName
    items: Annotated[dict[_Hash, _Time], Meta(max_length=limits.REMOVED)]
    gaps: list[tuple[_Time, _Time]] = []  # When the latest removed events were.


class Earlier(Struct, tag_field="about", tag="earlier"):
    """Events up to `until` of which only the number is known, for each item."""

    user: Name
    domain: DomainName
    until: _Time
    items: Annotated[dict[_Item, _Count], Meta(max_length=limits.ITEMS)]


Line = Usage | Call | Command | Removed | Earlier


class Parcel(Struct, omit_defaults=True):
    """Some of one user's history. After the `last` one, the models are rebuilt."""

    user: Name
    usage: list[Usage] = []
    calls: list[Call] = []
    commands: list[Command] = []
    about: list[Removed | Earlier] = []
    last: bool = False
    run: str = ""  # With `number`, matches the parcel with its receipt.
    number: int = 0


class Receipt(Struct):
    """What became of a parcel's lines. Refusals are counted by reason."""

    run: str
    number: int
    learned: int = 0
    repeated: int = 0
    beyond: int = 0
    commands: int = 0
    refused: dict[str, int] = {}


def parcels(user: str, lines: Iterable[Line]) -> Iterator[Parcel]:
    """Each is small enough for one Kafka record."""
    waiting: list[Line] = []
    for line in lines:
        if len(waiting) == _PARCEL_LINES:
            yield from _fitted(user, waiting, last=False)
            waiting = []
        waiting.append(line)
    yield from _fitted(user, waiting, last=True)


def _fitted(user: str, lines: list[Line], last: bool) -> Iterator[Parcel]:
    if len(lines) > 1 and len(msgspec.json.encode(lines)) > limits.RECORD_BYTES:
        yield from _fitted(user, lines[: len(lines) // 2], last=False)
        yield from _fitted(user, lines[len(lines) // 2 :], last)
    else:
        yield Parcel(
            user,
            [line for line in lines if isinstance(line, Usage)],
            [line for line in lines if isinstance(line, Call)],
            [line for line in lines if isinstance(line, Command)],
            [line for line in lines if isinstance(line, Removed | Earlier)],
            last,
        )
