"""What a user has said about their lists. Commands act by their time, so order is no matter."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Iterator
from math import inf
from operator import attrgetter
from typing import Literal

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from nextpick.models.user.entry import Entry
from nextpick.schemas import limits
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Request

Kind = Literal["hide", "pin", "dismiss", "add"]
Gap = tuple[float, float]

_KINDS: dict[str, Kind] = {
    "hide": "hide",
    "unhide": "hide",
    "pin": "pin",
    "unpin": "pin",
    "dismiss": "dismiss",
    "add": "add",
}
_MOST_ON = {"hide": limits.HIDDEN, "pin": limits.LIST_LENGTH}
_GAPS = 256


def hashed(item: str) -> int:
    return xxh3_64_intdigest(item.encode())


class Switch(Struct, array_like=True, gc=False):
    """The latest command of one kind for one item. `contact` is its spelling in a call."""

    time: float
    arrival: float
    on: bool
    until: float = inf
    item: str = ""
    contact: str = ""
    used: bool = False  # Whether a dismissed item has been selected since.

    def precedence(self) -> tuple[float, float, bool, float]:
        return self.time, self.arrival, self.on, self.until


class Undo(Struct, array_like=True, order=True, gc=False):
    time: float
    event_id: str = ""
    request_id: str = ""


class Controls(Struct, array_like=True):
    """Items are keyed by their hash. Past a limit, the oldest command that can make way does."""

    switches: dict[Kind, dict[int, Switch]] = {}
    removed: dict[int, float] = {}  # Its events up to this time are kept out.
    undos: list[Undo] = []
    gaps: list[Gap] = []  # When removed events were, so that an undo does not slip past one.

    def switch(self, request: Request) -> None:
        kind, key = _KINDS[request.action], hashed(request.contact or request.item)
        switches = self.switches.setdefault(kind, {})
        lasts = limits.OFFERED_DAYS * 86_400 if kind == "add" else request.duration or inf
        on = not request.action.startswith("un")
        new = Switch(request.time, request.arrival, on, request.time + lasts)
        new.item, new.contact = request.item, request.contact or request.item
        old = switches.get(key)
        if old and old.precedence() >= new.precedence():
            return
        is_full = sum(each.on for each in switches.values()) >= _MOST_ON.get(kind, inf)
        if on and is_full and not (old and old.on):
            most = _MOST_ON[kind]
            raise Refusal("over_limit", f"a user can {kind} at most {most} items in a domain")
        switches[key] = new
        self._unname(key)
        spare = [k for k, each in switches.items() if not each.on or kind not in _MOST_ON]
        if len(spare) > limits.CONTROLS:
            del switches[min(spare, key=lambda k: (switches[k].time, k))]

    def remove(self, key: int, time: float) -> None:
        self.removed[key] = max(time, self.removed.get(key, 0.0))
        self._unname(key)
        if len(self.removed) > limits.REMOVED:
            del self.removed[min(self.removed, key=lambda k: (self.removed[k], k))]

    def keeps_out(self, entry: Entry) -> bool:
        return entry.time <= self.removed.get(hashed(entry.item), 0.0)

    def was_removed(self, item: str) -> bool:
        return hashed(item) in self.removed

    def leave_gaps(self, entries: Iterable[Entry], known: Iterable[Gap] = ()) -> None:
        new = ((e.time, e.time + e.span()[1] - e.span()[0]) for e in entries)
        self.gaps = sorted({*self.gaps, *known, *new})[-_GAPS:]

    def joined_gaps(self) -> list[Gap]:
        """Those as close as the copies of one event are one. A later `forget` may part them."""
        gaps: list[Gap] = []
        for start, end in self.gaps:
            if gaps and start <= gaps[-1][1] + limits.RETRY_SECONDS:
                start, end = gaps[-1][0], max(end, gaps.pop()[1])
            gaps.append((start, end))
        return gaps

    def undo(self, request: Request, oldest: float) -> bool:
        """Whether it is news. A retry has the same `id` or, without one, the same time."""
        new = Undo(request.time, request.event_id or "", request.id or "")
        for old in self.undos:
            is_retry = old.request_id and abs(old.time - new.time) <= limits.RETRY_SECONDS
            if old == new or (
                is_retry and (old.event_id, old.request_id) == (new.event_id, new.request_id)
            ):
                if old <= new:
                    return False
                self.undos.remove(old)
                break
        insort(self.undos, new)
        self.undos = [undo for undo in self.undos[-limits.JOURNAL_EVENTS :] if undo.time >= oldest]
        return True

    def may_undo(self, entry: Entry, following: Iterator[Entry]) -> bool:
        """Whether an undo that came earlier can mean this event."""
        near = self.undos[bisect_left(self.undos, entry.time - limits.RETRY_SECONDS, key=_time) :]
        if any(undo.event_id == entry.id for undo in near):
            return True
        undo = next((undo for undo in near if undo.time >= entry.time and not undo.event_id), None)
        return undo is not None and next(following, Entry(inf, "")).time > undo.time

    def in_effect(self, entries: list[Entry]) -> list[Entry]:
        """The entries that no undo takes back."""
        undone: set[int] = set()
        by_id: dict[str | None, list[int]] = {}
        for at, entry in enumerate(entries if any(u.event_id for u in self.undos) else ()):
            by_id.setdefault(entry.id, []).append(at)
        gaps = [start for start, _ in self.joined_gaps()]
        for undo in self.undos:
            if undo.event_id:
                limit = undo.time + limits.RETRY_SECONDS
                named = [n for n in by_id.get(undo.event_id, ()) if entries[n].time <= limit]
                undone.update(named[-1:])
                continue
            at, gap = bisect_right(entries, undo.time, key=_time) - 1, bisect_right(gaps, undo.time)
            while at in undone:
                at -= 1
            if gap and (at < 0 or gaps[gap - 1] > entries[at].time):
                del gaps[gap - 1]
            elif at >= 0:
                undone.add(at)
        return [entry for at, entry in enumerate(entries) if at not in undone]

    def note_selection(self, entry: Entry) -> None:
        for switch in self.switches.get("dismiss", {}).values():
            switch.used |= entry.time > switch.time and entry.item in (switch.item, switch.contact)

    def active(self, kind: Kind, time: float) -> list[Switch]:
        """Oldest first."""
        if kind not in self.switches:
            return []
        held = self.switches[kind].values()
        return sorted(
            (s for s in held if s.on and s.item and time < s.until and not s.used),
            key=lambda switch: (switch.time, switch.arrival, switch.item),
        )

    def excluded(self, time: float) -> set[str]:
        """The names that no list may hold at this time."""
        off = self.active("hide", time) + self.active("dismiss", time)
        return {name for switch in off for name in (switch.item, switch.contact)}

    def forget(self, until: float) -> None:
        switches = {
            kind: {key: switch for key, switch in held.items() if switch.time > until}
            for kind, held in self.switches.items()
        }
        self.switches = {kind: held for kind, held in switches.items() if held}
        self.removed = {key: time for key, time in self.removed.items() if time > until}
        self.undos = [undo for undo in self.undos if undo.time > until]
        self.gaps = [gap for gap in self.gaps if gap[0] > until]

    def _unname(self, key: int) -> None:
        """A removed item's name goes from the commands before that, unless it is to stay hidden."""
        for kind, switches in self.switches.items():
            switch = switches.get(key)
            stays = switch and kind == "hide" and switch.on
            if switch and not stays and switch.time <= self.removed.get(key, 0.0):
                switch.item = switch.contact = ""


_time = attrgetter("time")
