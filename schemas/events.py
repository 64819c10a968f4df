"""Inputs after validation: one spelling for each time, id and phone number."""

from typing import cast

from msgspec import Struct

from nextpick.schemas.records import CALL, Action, Call, Command, Direction, Signals, Usage


class Situation(Struct, gc=False):
    """Who, when and where. `time` is epoch seconds; `offset` is minutes east of UTC."""

    user: str
    domain: str
    time: float
    offset: int | None = None
    latitude: float | None = None
    longitude: float | None = None
    wifi: str | None = None
    cell: str | None = None
    id: str | None = None
    context: dict[str, str] | None = None  # In order of name.


class Event(Situation):
    """A selection or a call. Usage has no direction, and a withheld number has no item."""

    item: str = ""
    direction: Direction | None = None
    duration: float | None = None
    stamp: float | None = None  # The time that the record gave, if that was after its arrival.

    @property
    def is_selection(self) -> bool:
        """Whether the user chose the item, so that the event is predicted and scored."""
        return self.item != "" and (self.direction is None or self.direction == "outgoing")

    def record(self) -> Usage | Call:
        """The record that publishes this event."""
        record: Usage | Call
        stamp = self.stamp or self.time
        if self.direction is None:
            record = Usage(user=self.user, timestamp=stamp, item=self.item)
            record.domain = self.domain
        else:
            record = Call(
                user=self.user, timestamp=stamp, contact=self.item, direction=self.direction
            )
            record.duration = self.duration
            record.domain = None if self.domain == CALL else self.domain
        record.id, record.tz_offset_minutes = self.id, self.offset
        record.latitude, record.longitude = self.latitude, self.longitude
        record.wifi, record.cell = self.wifi, self.cell
        record.context = cast("Signals | None", self.context)  # Unquoted, it is slow.
        return record


class Request(Situation):
    """A command. `contact` and `contacts` spell `item` and `candidates` as a call would."""

    action: Action = "predict"
    item: str = ""
    k: int | None = None
    candidates: list[str] | None = None
    explain: bool = False
    fill: bool = False
    shown: bool = True
    event_id: str | None = None
    duration: float | None = None
    contact: str | None = None
    contacts: list[str] | None = None
    arrival: float = 0.0

    def __post_init__(self) -> None:
        self.arrival = self.arrival or self.time

    @property
    def is_simple(self) -> bool:
        """Whether it asks for nothing but a list of the user's best items."""
        return self.action == "predict" and self.candidates is None and not self.explain

    def record(self) -> Command:
        """The record of a command that changes the user."""
        return Command(
            user=self.user,
            timestamp=self.time,
            id=self.id,
            domain=self.domain,
            command=self.action,
            item=self.item or None,
            event_id=self.event_id,
            duration=self.duration,
        )
