"""A command from flags, the same for `send` and for `predict`."""

import csv
from typing import TYPE_CHECKING, Any

import click

from nextpick.schemas import limits
from nextpick.schemas.errors import NextpickError, Refusal
from nextpick.terminal.options import Decorator, Handler

if TYPE_CHECKING:
    from nextpick.schemas.events import Request
    from nextpick.schemas.normaliser import Normaliser
    from nextpick.schemas.records import Command


def request_flags(option: Any) -> Decorator:
    """The flags that describe a request, each made by `option`. `build` takes their values."""
    flags = [
        option("--k", type=click.IntRange(1, limits.LIST_LENGTH), help="Items in the list."),
        option("--candidates", help="Rank just these items, as a,b. Quote one that has a comma."),
        option("--wifi", help="The Wi-Fi network at the request."),
        option("--cell", help="The cell at the request."),
        option("--latitude", type=float, help="The position at the request."),
        option("--longitude", type=float, help="The position at the request."),
        option("--context", multiple=True, help="A signal, as NAME=VALUE. Can be repeated."),
        option("--explain", is_flag=True, help="Give each item's reasons, if the model has any."),
        option("--fill", is_flag=True, help="Fill a short list with what other users take up."),
    ]

    def decorate(handler: Handler) -> Handler:
        for flag in reversed(flags):
            handler = flag(handler)
        return handler

    return decorate


def build(
    flags: dict[str, Any], normaliser: "Normaliser", arrival: float
) -> tuple["Command", "Request"]:
    """Checked as the worker checks it. `flags` has the fields of a command."""
    import msgspec

    from nextpick.schemas.records import Command

    pairs = [entry.partition("=") for entry in flags["context"]]
    if not all(equals for _, equals, _ in pairs):
        raise NextpickError("--context is not NAME=VALUE, like headphones=true")
    listed = flags["candidates"]
    fields = flags | {
        "context": {name: value for name, _, value in pairs} or None,
        "candidates": next(csv.reader(listed.splitlines()), []) if listed else None,
    }
    try:
        command = msgspec.convert(fields, Command)
        msgspec.json.encode(command)
        return command, normaliser.request(command, arrival)
    except (msgspec.ValidationError, Refusal, UnicodeError) as error:
        text = str(error).replace("$.", "--").replace("--timestamp", "--at")
        raise NextpickError(text.replace("`timestamp`", "--at")) from None
