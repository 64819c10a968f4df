"""Commands: each is carried out, and answered with a list."""

from contextlib import suppress

import msgspec

from nextpick.models.user.profile import reply_of
from nextpick.schemas import wire
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Request
from nextpick.schemas.records import Command, Erased, Prediction, Text
from nextpick.streams.handlers import routing
from nextpick.streams.handlers.context import PartitionContext, Received, Steps
from nextpick.streams.state.user import User

decode_command = wire.Decoder(Command)


class _Named(msgspec.Struct):
    id: Text | None = None


def obey(record: Received, context: PartitionContext) -> Steps:
    request = None
    try:
        if wire.elements(record.value) is not None:
            raise Refusal("invalid_field", "a command is one object, not an array")
        command = decode_command(record.value or b"")
        request = context.normaliser.request(command, record.arrival)
        if not (user := _user(request, command, record, context)):
            return
        erased = None
        if request.action != "predict":
            erased = _carry_out(request, user, record, context)
            yield from context.rebuilding(user, record.arrival)
        for name in erased.domains if erased and erased.domains else [request.domain]:
            request.domain = name
            prediction = reply(request, user, record.origin, context)
            prediction.erased, prediction.behind = erased, record.behind
            context.publish(prediction)
        context.metrics.commands[request.action] += 1
        outcome: Prediction | Refusal = prediction
    except Refusal as refusal:
        context.reject(record, refusal, record.value, request_id=_request_id(record))
        outcome = refusal
    if request and (waiting := context.awaited.pop((request.user, request.id), None)):
        waiting.set_result(outcome)


def reply(
    request: Request, user: User, origin: str, context: PartitionContext, keep: bool = True
) -> Prediction:
    """With `keep`, a list that is shown is noted, for live accuracy."""
    is_shown = keep and request.shown
    plain = user.plain(request.domain) if request.is_simple else None
    if plain and (listed := plain.answer(request, user, is_shown)):
        if is_shown:
            context.users.keep(user)  # An event is likely to follow.
        return reply_of(request, plain, origin, listed)
    profile, board = user.profile, context.metrics.scoreboard
    user.is_asked |= not request.is_simple
    prediction, query, slots = profile.answer(request, origin, context.users.popularity)
    if is_shown and (domain := profile.domains.get(request.domain)):
        user.head.shown[domain.name] = board.shown(domain, query, prediction.items, slots)
        context.users.changed(user, request.arrival)
    return prediction


def _user(
    request: Request, command: Command, record: Received, context: PartitionContext
) -> User | None:
    try:
        user = routing.local_user(request.user, command.user, record, context)
        return user.opened() if user and request.action == "forget" else user
    except Refusal:
        if request.action != "forget":
            raise
        context.users.erase(request.user)
        return context.users.new(request.user)


def _carry_out(
    request: Request, user: User, record: Received, context: PartitionContext
) -> Erased | None:
    if request.action != "forget":
        erased = user.profile.obey(request)
    else:
        routing.claim_decomposed(request.user, context)
        if not record.by_broker_clock:  # A slow clock must not spare what has been learned.
            request.arrival = max(request.arrival, user.head.active)
        try:
            erased = user.profile.obey(request)
        except Refusal:  # A part of the journal is unreadable.
            context.users.erase(request.user)
            user.profile.domains.clear()
            erased = Erased(0, 0, [])
        user.head.shown.clear()
        user.head.scores = None
    context.users.has_erased |= erased is not None
    context.users.changed(user, record.arrival)
    return erased


def _request_id(record: Received) -> str:
    """As the reply would have had it."""
    with suppress(ValueError, RecursionError):
        if (given := msgspec.json.decode(record.value or b"", type=_Named).id) not in (None, ""):
            return str(given)
    return record.origin
