"""Gets each record to the partition of its user."""

import re
from unicodedata import normalize

from nextpick.models.user import export
from nextpick.schemas.normaliser import user_id
from nextpick.schemas.transfer import parcels
from nextpick.streams.handlers.context import PartitionContext, Received, encode
from nextpick.streams.kafka.batches import refuse_oversize
from nextpick.streams.kafka.topics import ARRIVAL, partition_of
from nextpick.streams.state.user import User

_ORIGIN = "nextpick-origin"  # On a forwarded record: "topic id:partition:offset".
_FORWARDED = re.compile(rb"([\w-]{0,36}):(\d{1,9}):(\d{1,18})")
_MOST_CLAIMS = 10_000

# Format 1 kept a user under their id as it was spelled. A `CLAIM` asks the partition of such a
# spelling to send the user, in `PARCEL`s, to the partition of the one spelling that is used now.
CLAIM, PARCEL = "nextpick-claim", "nextpick-parcel"
SECOND_COPY = "second copy"  # Of a forwarded record.


def read_headers(record: Received, context: PartitionContext) -> str | None:
    """Give a forwarded record its first id and arrival, and say what else it is.

    That is `CLAIM`, `PARCEL`, `SECOND_COPY`, or None for an ordinary input.
    """
    headers, layout = dict(record.headers), context.layout
    refuse_oversize(headers)
    if (first := headers.get(ARRIVAL) or b"").isdigit() and len(first) < 16:
        record.arrival, record.by_broker_clock = min(record.arrival, int(first) / 1000), True
        if len(headers) == 1:  # As on every event from a source.
            return None
    if found := _FORWARDED.fullmatch(headers.get(_ORIGIN) or b""):
        topic_id, partition, offset = found[1].decode(), int(found[2]), int(found[3])
        if topic_id in (layout.ids[record.topic], "") and partition < layout.partitions:
            source, taken = f"{record.topic}:{partition}", context.position.forwarded
            if offset <= taken.get(source, -1):
                return SECOND_COPY
            taken[source], record.origin = offset, f"{source}:{offset}"
    return next((kind for kind in (CLAIM, PARCEL) if kind in headers), None)


def local_user(
    name: str, spelled: str | int, record: Received, context: PartitionContext
) -> User | None:
    """The record's user. If they live on another partition, None, and the record is sent there."""
    if spelled != name and is_moved(name, spelled, record, context):
        return None
    return if_local(context.users.find(name), name, record, context)


def is_moved(name: str, spelled: str | int, record: Received, context: PartitionContext) -> bool:
    """Whether a user was here under that spelling. The record is then sent after their history."""
    if was_here := claim(str(spelled), record.topic, context):
        forward(name, record, context)
    return was_here


def if_local(
    found: User | None, name: str, record: Received, context: PartitionContext
) -> User | None:
    """As `local_user`, once they have been looked for."""
    if found and found.is_placed:
        return found
    if partition_of(name, context.layout.partitions) == context.number:
        return found or context.users.new(name)
    forward(name, record, context)
    return None


def forward(name: str, record: Received, context: PartitionContext) -> None:
    origin = f"{context.layout.ids[record.topic]}:{context.number}:{record.offset}"
    headers = [(_ORIGIN, origin.encode()), (ARRIVAL, b"%d" % round(record.arrival * 1000))]
    home = partition_of(name, context.layout.partitions)
    context.outbox.add(record.topic, home, name.encode(), record.value, headers=headers)
    context.metrics.forwarded += 1


def claim_decomposed(name: str, context: PartitionContext) -> None:
    claim(normalize("NFD", name), context.topics.commands, context)


def claim(spelled: str, topic: str, context: PartitionContext) -> bool:
    """Have a user of format 1 who is stored under this spelling moved. True if they were here."""
    if (
        not context.position.had_format1
        or spelled == user_id(spelled)
        or spelled in context.claimed
    ):
        return False
    if len(context.claimed) >= _MOST_CLAIMS:
        context.claimed.clear()
    context.claimed.add(spelled)
    home = partition_of(spelled, context.layout.partitions)
    if home == context.number:
        return hand_over(spelled, topic, context)
    context.outbox.add(topic, home, spelled.encode(), b"{}", headers=[(CLAIM, b"")])
    return False


def hand_over(spelled: str, topic: str, context: PartitionContext) -> bool:
    name = user_id(spelled)
    user = context.users.find(spelled) if spelled != name else None
    if user:
        home = partition_of(name, context.layout.partitions)
        for parcel in parcels(name, export.lines(user.profile)):
            context.outbox.add(topic, home, name.encode(), encode(parcel), headers=[(PARCEL, b"")])
        context.users.erase(spelled)
    return user is not None
