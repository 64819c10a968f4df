"""The records on the topics, as they are written in JSON."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from nextpick.schemas import limits
from nextpick.schemas.errors import Reason

APP = "app"
CALL = "call"

Direction = Literal["outgoing", "incoming", "missed"]
Action = Literal[
    "predict", "hide", "unhide", "pin", "unpin", "dismiss", "add", "undo", "remove", "forget"
]

# A whole number is taken as its decimal text.
_Number = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Name = Annotated[str, Meta(min_length=1, max_length=limits.ID_LENGTH)] | _Number
Text = Annotated[str, Meta(max_length=limits.ID_LENGTH)] | _Number
DomainName = Annotated[str, Meta(min_length=1, max_length=limits.DOMAIN_LENGTH)]
Timestamp = Annotated[
    float | Annotated[str, Meta(max_length=64)],
    Meta(description="RFC 3339, or epoch seconds or milliseconds."),
]
Signals = Annotated[
    dict[
        Annotated[str, Meta(min_length=1, max_length=limits.SIGNAL_NAME_LENGTH)],
        Text | bool | float | None,
    ],
    Meta(max_length=limits.SIGNALS, description="The caller's own signals, by name."),
]


class Input(Struct, kw_only=True, omit_defaults=True, gc=False):
    """The fields that all inputs share."""

    user: Name
    timestamp: Timestamp
    id: Text | None = None
    domain: DomainName | None = None
    tz_offset_minutes: Annotated[int, Meta(ge=-1080, le=1080)] | None = None
    latitude: Annotated[float, Meta(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Meta(ge=-180, le=180)] | None = None
    wifi: Text | None = None
    cell: Text | None = None
    context: Signals | None = None


class Usage(Input, kw_only=True):
    """An app opening, or any other repeated selection."""

    item: Name


class Call(Input, kw_only=True):
    """A call. Outgoing ones are predicted; the others are evidence."""

    contact: Text
    direction: Direction
    duration: Annotated[float, Meta(ge=0, le=1e7, description="Seconds.")] | None = None


class Command(Input, kw_only=True):
    """A request for a list, or a user's control over what is kept and shown."""

    command: Action
    item: Name | None = None
    k: Annotated[int, Meta(ge=1, le=limits.LIST_LENGTH)] | None = None
    candidates: Annotated[list[Text], Meta(max_length=limits.ARRAY_LENGTH)] | None = None
    explain: bool = False
    fill: bool = False
    shown: bool = True
    event_id: Annotated[Text, Meta(description="The event to undo.")] | None = None
    duration: Annotated[float, Meta(gt=0, le=1e9, description="Seconds to dismiss.")] | None = None


class Suggestion(Struct, omit_defaults=True, gc=False):
    """One item of a list. Scores compare only within a list."""

    item: str
    score: float
    probability: float | None = None
    reasons: list[str] | None = None
    pinned: bool = False
    new: bool = False


class Erased(Struct):
    """What a `forget` or a `remove` erased."""

    events: int
    items: int
    domains: list[str]


class Prediction(Struct, omit_defaults=True, gc=False):
    """A ranked list. `id` names the input that caused it."""

    user: str
    domain: str
    model: str
    timestamp: datetime
    trigger: Literal["event", "request"]
    id: str
    events_seen: int
    items: list[Suggestion]
    request_id: str | None = None
    prior: str | None = None
    variant: str | None = None
    behind: bool = False
    erased: Erased | None = None


class Rejection(Struct, omit_defaults=True):
    """A refused input. `key` and `value` are its bytes; `index` is its place in an array."""

    id: str
    topic: str
    partition: int
    offset: int
    reason: Reason
    detail: str
    key: bytes | None
    value: bytes | None
    size: int
    truncated: bool
    index: int | None = None
    request_id: str | None = None
