"""One user. The worker and the offline commands all go through this class."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Literal, Protocol

from msgspec import Raw, Struct

from nextpick.models.config import ModelConfig, Running
from nextpick.models.popularity import FIRST_ITEMS, Popularity, TakenUp
from nextpick.models.predictor import Context, Moment
from nextpick.models.user import lists, unseen
from nextpick.models.user.blobs import Blobs
from nextpick.models.user.domain import Domain, DomainState, Observer, Outcome, RunObserver
from nextpick.models.user.entry import Entry, Tail, decoded
from nextpick.models.user.items import NO_SLOT
from nextpick.models.user.learned import context_of
from nextpick.schemas import limits
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event, Request, Situation
from nextpick.schemas.records import Erased, Prediction, Suggestion


class ProfileState(Struct, array_like=True, gc=False):
    domains: dict[str, DomainState] = {}
    offset: tuple[float, int] | None = None  # When the user last sent a UTC offset, and which.
    blobs: int = 0


# What a list is for: when and where, its length, and any candidates.
Query = tuple[Context, Moment, int, list[str] | None]


class Profile:
    """Whatever order its events and commands come in, it holds the same journals and controls.

    `learn` and `control` leave the models ready. A caller that must not wait long uses `add` and
    `obey` instead, and then runs `rebuilding` a step at a time. All four raise `Refusal`.
    """

    __slots__ = ("_offset", "blobs", "config", "domains", "forgotten", "sampled", "user")

    def __init__(
        self,
        user: str,
        config: ModelConfig,
        state: ProfileState | None = None,
        blobs: Blobs | None = None,
        forgotten: float = 0.0,
    ) -> None:
        state = state or ProfileState()
        self.user = user
        self.config = config
        self.sampled = config.samples(user)
        self.forgotten = forgotten  # Nothing up to this time is taken.
        self.blobs = blobs or Blobs(state.blobs)
        self._offset = state.offset
        self.domains = {name: self._open(name, kept) for name, kept in state.domains.items()}

    def state(self) -> ProfileState:
        domains = {name: domain.state() for name, domain in sorted(self.domains.items())}
        return ProfileState(domains, self._offset, self.blobs.count)

    @property
    def is_due(self) -> bool:
        """Whether any models wait for a rebuild."""
        for domain in self.domains.values():  # noqa: SIM110 (It runs for every event.)
            if domain.is_due:
                return True
        return False

    @property
    def is_uncounted(self) -> bool:
        """Whether `taken_up` may have changed since it was last called."""
        for domain in self.domains.values():
            if not domain.learned.is_counted:
                return True
        return not self.domains

    def taken_up(self) -> TakenUp:
        """What this user counts with in `Popularity`. Slots are given out in order of first use."""
        for domain in self.domains.values():
            domain.learned.is_counted = True
        shared = (each for each in self.domains.values() if each.is_shared and each.items.recent)
        return {domain.name: domain.items.names[:FIRST_ITEMS] for domain in shared}

    def learn(self, event: Event, observe: Observer | None = None) -> bool:
        """Returns whether the event was new."""
        try:
            return self.add(event, observe) <= Outcome.LATE
        finally:
            if self.is_due:
                self.settle()

    def control(self, request: Request) -> Erased | None:
        """Carry out any command but `predict`. Returns what `forget` or `remove` erased."""
        erased = self.obey(request)
        self.settle()
        return erased

    def settle(self, everything: bool = False) -> bool:
        """Rebuild the models that are due or, with `everything`, all. Returns whether any were."""
        for domain in self.domains.values() if everything else ():
            domain.is_due = True
        if not self.is_due:
            return False
        for _ in self.rebuilding():
            pass
        return True

    def add(self, event: Event, observe: Observer | None = None, defer: bool = False) -> Outcome:
        """With `defer` the event only enters the journal, and the models get it by a rebuild."""
        if event.time <= self.forgotten:
            raise Refusal("forgotten", "the event is from before its user's `forget`")
        domain = self.domains.get(event.domain) or self.domain(event.domain)
        return domain.add(event, self._offset_of(event.time, event.offset), observe, defer)

    def add_run(
        self, events: list[Event], observe: RunObserver | None = None, defer: bool = False
    ) -> bool:
        """As `add` for each of up to `RUN` events, if that can be done at once. Says if it was."""
        domain, first = self.domains.get(events[0].domain), events[0].time
        if not domain or first <= self.forgotten or len({event.domain for event in events}) > 1:
            return False
        return domain.add_run(events, self._offsets_of, observe, defer)

    def tails(self) -> dict[str, Tail]:
        """The events since the journals' marks: all that has changed, unless `blobs.touched`."""
        return {name: tail for name, d in self.domains.items() if (tail := d.journal.tail())[0]}

    def resume(self, name: str, tail: Tail, is_learned: bool) -> None:
        """Take a domain's events since this state was saved. If it `is_learned`, all were usual."""
        domain, entries = self.domain(name), decoded(tail)
        if is_learned:
            domain.journal.add_run(entries, self.blobs, self.config.bounds)
            domain.skip(entries, context_of(entries[-1], self._offsets_of(entries)[-1]))
            return
        for entry in entries:
            domain.journal.add(entry, self.blobs, self.config.bounds)
            domain.take(entry, context_of(entry, self._offset_of(entry.time, entry.offset)))

    def obey(self, request: Request) -> Erased | None:
        if request.action == "forget":
            return self.forget(request.arrival)
        if request.time <= self.forgotten:
            raise Refusal("forgotten", "the command is from before its user's `forget`")
        is_full = request.domain not in self.domains and len(self.domains) >= limits.DOMAINS
        takes_back = request.action in ("unhide", "unpin", "remove", "undo")
        events = 0 if is_full and takes_back else self.domain(request.domain).control(request)
        if request.action != "remove":
            return None
        return Erased(events, int(events > 0), [request.domain] * (events > 0))

    def forget(self, until: float) -> Erased:
        """Erase all up to that time, and keep it out for good."""
        erased = Erased(0, 0, [])
        if until <= self.forgotten:
            return erased
        self.forgotten, self.blobs.touched = until, True
        for name, domain in sorted(self.domains.items()):
            events, items = domain.events_seen, set(domain.items.slots)
            if not domain.forget(until):
                del self.domains[name]
            erased.events += max(events - domain.journal.size, 0)
            erased.items += len(items - {entry.item for entry in domain.entries()})
            erased.domains.append(name)
        if self._offset and self._offset[0] <= until:
            self._offset = None
        return erased

    def rebuilding(self) -> Iterator[None]:
        while domain := next((each for each in self.domains.values() if each.is_due), None):
            yield from domain.rebuilding(self.config.zone_offset, self._usual_offset)

    def domain(self, name: str) -> Domain:
        """The domain of that name, which is added if need be."""
        if name not in self.domains:
            if len(self.domains) >= limits.DOMAINS:
                raise Refusal("over_limit", f"`domain`: a user can have at most {limits.DOMAINS}")
            self.domains[name] = self._open(name, None)
        return self.domains[name]

    def view(self, name: str) -> Domain:
        """The domain of that name, or an empty one that is not kept."""
        return self.domains.get(name) or self._open(name, None)

    def predict_ahead(self, event: Event, origin: str) -> Prediction:
        """The list to show after a learned event, for whenever the user looks next."""
        domain = self.domains[event.domain]
        items = domain.suggest(domain.last, "ahead", self.config.list_length)
        return prediction(self.user, domain, event.time, "event", origin, items)

    def reply(
        self, request: Request, origin: str, popularity: Popularity | None = None
    ) -> Prediction:
        """The reply to a command. It changes nothing."""
        return self.answer(request, origin, popularity)[0]

    def answer(
        self, request: Request, origin: str, popularity: Popularity | None = None
    ) -> tuple[Prediction, Query, list[int]]:
        """The reply, what it was ranked for, and the slots of its items."""
        domain = self.view(request.domain)
        query = context, moment, k, among = self.ranking_arguments(request, domain)
        items, slots = domain.listing(*query)
        may_be_unseen = request.fill or NO_SLOT in slots or among
        if popularity and may_be_unseen and moment == "now" and domain.is_shared:
            items = unseen.offer(items, domain, context, k, among, request.fill, popularity)
            slots = [domain.items.find(entry.item) for entry in items]
        if request.explain and moment == "now":
            lists.explain(domain.predictors[domain.served], context, items)
        return reply_of(request, domain, origin, items), query, slots

    def ranking_arguments(self, request: Request, domain: Domain) -> Query:
        """What to rank for a command: now after `predict`, and ahead after the others."""
        if request.action != "predict":
            return domain.last, "ahead", self.config.list_length, None
        among = (request.contacts if domain.has_calls else None) or request.candidates
        k = request.k or len(among or ()) or self.config.list_length
        return domain.context(request, self._local_offset(request)), "now", k, among

    def _open(self, name: str, state: DomainState | None) -> Domain:
        running = self.config.running(name, self.sampled, self.user)
        return Domain(name, running, self.config.bounds, self.blobs, state)

    def _offset_of(self, time: float, given: int | None) -> int:
        """An event's offset from UTC. The latest one given becomes the user's usual one."""
        known = self._offset
        if given is None:
            return known[1] if known else self.config.zone_offset(time)
        if not known or (time, given) > known:
            self._offset = float(time), given
            if len(self.domains) > 1 and not (known and known[1] == given):
                self.blobs.touched = True  # `resume` takes one domain after another.
        return given

    def _offsets_of(self, run: list[Entry]) -> list[int]:
        last = run[-1]
        if last.offset is not None and len({entry.offset for entry in run}) == 1:
            return [self._offset_of(last.time, last.offset)] * len(run)
        return [self._offset_of(entry.time, entry.offset) for entry in run]

    def _local_offset(self, at: Situation) -> int:
        return self._usual_offset(at.time) if at.offset is None else at.offset

    def _usual_offset(self, time: float) -> int:
        return self._offset[1] if self._offset else self.config.zone_offset(time)


class Listing(Protocol):
    """A domain, as a prediction describes it."""

    name: str
    running: Running

    @property
    def events_seen(self) -> int: ...


def prediction(
    user: str,
    domain: Listing,
    time: float,
    trigger: Literal["event", "request"],
    origin: str,
    items: list[Suggestion] | Raw,
) -> Prediction:
    running = domain.running
    listed: Any = items  # It may be their JSON already.
    return Prediction(
        user, domain.name, running.model, datetime.fromtimestamp(time, UTC), trigger, origin,
        domain.events_seen, listed, None, running.prior, running.variant,
    )  # fmt: skip


def reply_of(
    request: Request, domain: Listing, origin: str, items: list[Suggestion] | Raw
) -> Prediction:
    reply = prediction(request.user, domain, request.time, "request", origin, items)
    reply.request_id = request.id or origin
    return reply
