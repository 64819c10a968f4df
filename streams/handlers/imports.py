"""History from `nextpick import`. It enters the journal, and one rebuild learns all of it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from nextpick.models.placing import RUN
from nextpick.models.user import export
from nextpick.models.user.domain import Outcome
from nextpick.models.user.profile import Profile
from nextpick.schemas.errors import Refusal
from nextpick.schemas.normaliser import user_id
from nextpick.schemas.records import Call, Usage
from nextpick.schemas.transfer import Parcel, Receipt
from nextpick.streams.handlers.context import PartitionContext, Received, Steps, encode
from nextpick.streams.kafka.topics import partition_of

_decode = msgspec.json.Decoder(Parcel).decode


def take_parcels(records: list[Received], context: PartitionContext) -> Steps:
    for record in records:
        yield from take_parcel(record, context)


def take_parcel(record: Received, context: PartitionContext) -> Steps:
    try:
        parcel: Parcel | None = _decode(record.value or b"")
    except (ValueError, RecursionError):
        parcel = None
    name, users = user_id(parcel.user if parcel else ""), context.users
    if not parcel or partition_of(name, context.layout.partitions) != context.number:
        refusal = Refusal("invalid_field", "the record is not as `nextpick import` sends them")
        return context.reject(record, refusal, record.value)
    receipt, refused = Receipt(parcel.run, parcel.number), Counter[str]()
    with _counting(refused, len(parcel.usage) + len(parcel.calls) + len(parcel.commands)):
        user = users.get(name)
        profile = user.profile
        with users.holding(user):
            yield from _add(parcel, profile, record.arrival, receipt, refused, context)
        changed = []
        if parcel.last:
            changed = [each for each in profile.domains.values() if each.unsettled or each.is_due]
            for each in changed:
                each.is_due = True
        if profile.blobs.touched or changed:
            users.changed(user, record.arrival)
        if parcel.last:
            yield from context.rebuilding(user, record.arrival)
        for each in changed:
            if each.events_seen and each.name in profile.domains:
                context.publish_ahead(user, each, each.last.time, record)
                del user.head.shown[each.name]  # Nobody is known to have seen it.
        if parcel.last and name in users.cached:  # It must not push live users out.
            users.cached.move_to_end(name, last=False)
    context.metrics.imported_events += receipt.learned
    if parcel.run:
        receipt.refused = dict(refused)
        context.outbox.add(context.topics.receipts, context.number, None, encode(receipt))


def _add(
    parcel: Parcel,
    profile: Profile,
    arrival: float,
    receipt: Receipt,
    refused: Counter[str],
    context: PartitionContext,
) -> Steps:
    normaliser, outcomes = context.normaliser, [0] * len(Outcome)
    for place, command in enumerate(parcel.commands):
        with _counting(refused):
            # In a log, the order of the lines tells apart commands of one instant.
            request = normaliser.request(command, arrival + place * 1e-6)
            if request.action == "forget":
                request.arrival = request.time
            if request.action != "predict":
                context.users.has_erased |= profile.obey(request) is not None
                receipt.commands += 1
        yield
    for line in parcel.about:
        with _counting(refused):
            export.take_back(profile, line)
            context.users.has_erased = True
    records: list[Usage | Call] = [*parcel.usage, *parcel.calls]
    for start in range(0, len(records), RUN):
        events = []
        for given in records[start : start + RUN]:
            try:
                events.append(normaliser.event(given, arrival))
            except Refusal as refusal:
                refused[refusal.reason] += 1
        if events and profile.add_run(events, defer=True):
            outcomes[Outcome.IN_ORDER] += len(events)
        else:
            for event in events:
                try:
                    outcomes[profile.add(event, defer=True)] += 1
                except Refusal as refusal:
                    refused[refusal.reason] += 1
        yield
    receipt.learned = outcomes[Outcome.IN_ORDER] + outcomes[Outcome.LATE]
    receipt.repeated, receipt.beyond = outcomes[Outcome.REPEAT], outcomes[Outcome.BEYOND]


@contextmanager
def _counting(refused: Counter[str], lines: int = 1) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        refused[refusal.reason] += lines
