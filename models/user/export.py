"""All that is held about a user, as lines that make the same user again."""

from collections import Counter
from collections.abc import Iterator
from math import inf

from nextpick.models.predictor import Context
from nextpick.models.user.base import Base
from nextpick.models.user.domain import Domain
from nextpick.models.user.items import Items
from nextpick.models.user.profile import Profile
from nextpick.schemas import limits
from nextpick.schemas.records import Action, Command
from nextpick.schemas.transfer import Earlier, Line, Removed

_OFF: dict[str, Action] = {"hide": "unhide", "pin": "unpin"}
_ITEMS_A_LINE = 256


def lines(profile: Profile) -> Iterator[Line]:
    """The models are not among them, as they follow from the rest."""
    if profile.forgotten:
        yield Command(user=profile.user, timestamp=profile.forgotten, command="forget")
    for _, domain in sorted(profile.domains.items()):
        entries = domain.entries()
        if base := domain.load_base():
            counted = zip(base.counted(entries), entries, strict=True)
            found = [entry.item for is_counted, entry in counted if is_counted and not entry.origin]
            yield from _earlier(profile.user, domain, base, found)
        for entry in entries:
            event = entry.event(profile.user, domain.name)
            event.stamp = None
            yield event.record()
        yield from _controls(profile.user, domain)


def take_back(profile: Profile, line: Removed | Earlier) -> None:
    """Restore one of the lines that are neither an event nor a command."""
    if isinstance(line, Removed):
        times = {int(key, 16): time for key, time in line.items.items() if time > profile.forgotten}
        if times:
            domain = profile.domain(line.domain)
            domain.remove(times, [gap for gap in line.gaps if gap[0] > profile.forgotten])
    elif line.until > profile.forgotten:
        domain = profile.domain(line.domain)
        base = domain.load_base() or Base(Items().pack(), Context(line.until, 0), line.until, 0, {})
        items = Items(base.items)
        for name, count in line.items.items():
            is_removed = domain.controls and domain.controls.was_removed(name)
            if (
                count
                and not is_removed
                and name not in items.slots
                and len(items.recent) < limits.ITEMS
            ):
                items.counts[items.add(name)] = base.uncovered[name] = count
                base.earlier += count
        base.items = items.pack()
        domain.set_base(base)


def _earlier(user: str, domain: Domain, base: Base, found: list[str]) -> Iterator[Earlier]:
    """`found` are the items of the earlier events that have since come into the journal."""
    names = base.items[0]
    left = Counter({names[slot]: base.uncovered.get(names[slot], 0) for slot in base.items[3]})
    counts = list((left - Counter(found)).items())
    for start in range(0, len(counts), _ITEMS_A_LINE):
        yield Earlier(user, domain.name, base.horizon, dict(counts[start : start + _ITEMS_A_LINE]))


def _controls(user: str, domain: Domain) -> Iterator[Line]:
    controls = domain.controls
    if not controls:
        return

    def command(action: Action, time: float) -> Command:
        return Command(user=user, timestamp=time, domain=domain.name, command=action)

    if controls.removed:
        hashes = {f"{key:016x}": time for key, time in sorted(controls.removed.items())}
        yield Removed(user, domain.name, hashes, controls.joined_gaps())
    for kind, switches in sorted(controls.switches.items()):
        for switch in sorted(switches.values(), key=lambda s: (s.time, s.arrival, s.item)):
            if switch.item:
                line = command(kind if switch.on else _OFF[kind], switch.time)
                line.item = switch.item
                if kind == "dismiss" and switch.until < inf:
                    line.duration = switch.until - switch.time
                yield line
    for undo in controls.undos:
        line = command("undo", undo.time)
        line.event_id, line.id = undo.event_id or None, undo.request_id or None
        yield line
