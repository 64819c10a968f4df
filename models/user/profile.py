"""One user. The worker and the offline commands all go through this class."""

from datetime import UTC, datetime

from msgspec import Struct

from nextpick.models.config import ModelConfig
from nextpick.models.predictor import Context, Moment
from nextpick.models.user.domain import Domain, DomainState, Observer
from nextpick.schemas import limits
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event, Request, Situation
from nextpick.schemas.records import Prediction
from nextpick.schemas.times import offset_minutes


class ProfileState(Struct, array_like=True):
    """`offset` is the last UTC offset that the user sent, in an event at `offset_time`."""

    offset: int | None = None
    offset_time: float = 0.0
    domains: dict[str, DomainState] = {}


class Profile:
    """Methods that take an input raise `Refusal` before they change anything."""

    def __init__(self, user: str, config: ModelConfig, state: ProfileState | None = None) -> None:
        state = state or ProfileState()
        self.user = user
        self.config = config
        self.sampled = config.samples(user)
        self._offset, self._offset_time = state.offset, state.offset_time
        self.domains = {name: self._open(name, kept) for name, kept in state.domains.items()}

    def state(self) -> ProfileState:
        domains = {name: domain.state() for name, domain in self.domains.items()}
        return ProfileState(self._offset, self._offset_time, domains)

    def learn(self, event: Event, observe: Observer | None = None) -> bool:
        """Learn an event, unless it is a repeat. Returns whether it was new."""
        domain = self.domains.get(event.domain) or self._add(event.domain)
        if not domain.learn(event, self._local_offset(event), observe):
            return False
        if event.offset is not None and event.time >= self._offset_time:
            self._offset, self._offset_time = event.offset, event.time
        return True

    def control(self, request: Request) -> None:
        """Carry out `hide`, `unhide` or `remove`."""
        domain = self.domains.get(request.domain)
        if request.action == "hide":
            (domain or self._add(request.domain)).hide(request.item)
        elif domain and request.action == "unhide":
            domain.hidden.discard(request.item)
        elif domain and request.action == "remove":
            domain.remove(request.item)

    def predict_ahead(self, event: Event, origin: str) -> Prediction:
        """The list to show after a learned event, for whenever the user looks next."""
        domain = self.domains[event.domain]
        items = domain.suggest(domain.last, "ahead", self.config.list_length)
        at = datetime.fromtimestamp(event.time, UTC)
        return Prediction(
            self.user, domain.name, domain.served, at, "event", origin, domain.events_seen, items
        )

    def reply(self, request: Request, origin: str) -> Prediction:
        """The reply to a command. It changes nothing."""
        domain = self.domains.get(request.domain) or self._open(request.domain, DomainState())
        context, moment, k, among = self.ranking_arguments(request, domain)
        items = domain.suggest(context, moment, k, among)
        if request.explain and moment == "now":
            domain.explain(context, items)
        at = datetime.fromtimestamp(request.time, UTC)
        reply = Prediction(
            self.user, domain.name, domain.served, at, "request", origin, domain.events_seen, items
        )
        reply.request_id = request.id or origin
        return reply

    def ranking_arguments(
        self, request: Request, domain: Domain
    ) -> tuple[Context, Moment, int, list[str] | None]:
        """What to rank for a command: now after `predict`, and ahead after the others."""
        if request.action != "predict":
            return domain.last, "ahead", self.config.list_length, None
        k = request.k or len(request.candidates or ()) or self.config.list_length
        return domain.context(request, self._local_offset(request)), "now", k, request.candidates

    def _open(self, name: str, state: DomainState) -> Domain:
        return Domain(name, self.config.running(name, self.sampled), state)

    def _add(self, name: str) -> Domain:
        if len(self.domains) >= limits.DOMAINS:
            raise Refusal("over_limit", f"`domain`: a user can have at most {limits.DOMAINS}")
        domain = self.domains[name] = self._open(name, DomainState())
        return domain

    def _local_offset(self, at: Situation) -> int:
        if at.offset is not None:
            return at.offset
        if self._offset is not None:
            return self._offset
        return offset_minutes(datetime.fromtimestamp(at.time, self.config.zone))
