"""A user in memory: how one is loaded from the stored values, and what must be stored again."""

from collections.abc import Callable

from nextpick.models.config import ModelConfig
from nextpick.models.user import format1, snapshot
from nextpick.models.user.blobs import Reader
from nextpick.models.user.entry import decoded
from nextpick.models.user.profile import Profile
from nextpick.streams.kafka.topics import placement_of
from nextpick.streams.state.layout import (
    HEAD,
    PART_BYTES,
    Head,
    blob_key,
    encode_head,
    part_key,
)

TAIL = 7  # So that a journal's segment closes when a snapshot is due anyway.

Read = Callable[[bytes], bytes | None]


class User:
    __slots__ = ("head", "key", "profile")

    def __init__(self, name: str, key: bytes, head: Head, config: ModelConfig, read: Read) -> None:
        """Raises `Refusal` if the stored values are damaged. An empty `head` makes a new user."""
        self.key, self.head = key, head
        stored = b"".join([read(part_key(key, number)) or b"" for number in range(head.parts)])

        def read_blob(number: int) -> bytes | None:
            return read(blob_key(key, number))

        if head.placement is None:
            profile = _from_format1(name, head, stored, config, read_blob)
        else:
            state = snapshot.unpack(stored) if head.parts else None
            profile = Profile(name, config, state, read_blob, head.forgotten)
            for domain, tail in head.tail:
                profile.resume(domain, tail)
        if profile.is_due:
            profile.settle()
            head.shown.clear()
        self.profile: Profile = profile

    def save(self, changes: dict[bytes, bytes | None]) -> None:
        head, profile, key = self.head, self.profile, self.key
        head.tail, events = [], 0
        for name, domain in () if profile.blobs.touched else profile.domains.items():
            if (tail := domain.journal.tail())[0]:
                head.tail.append((name, tail))
                events += tail[0]
        if profile.blobs.touched or events > TAIL:
            for domain in profile.domains.values():
                domain.journal.mark()
            whole = snapshot.pack(profile) if profile.domains else b""
            starts = range(0, len(whole), PART_BYTES)
            for number, start in enumerate(starts):
                changes[part_key(key, number)] = whole[start : start + PART_BYTES]
            for number in range(len(starts), head.parts):
                changes[part_key(key, number)] = None
            for number, blob in profile.blobs.take_changes().items():
                changes[blob_key(key, number)] = blob
            head.parts, head.tail = len(starts), []
        if head.placement is None:
            head.placement = placement_of(profile.user)
        head.forgotten, head.user = profile.forgotten, profile.user if profile.domains else ""
        changes[HEAD + key] = encode_head(head)


def _from_format1(
    name: str, head: Head, stored: bytes, config: ModelConfig, read_blob: Reader
) -> Profile:
    """Or a new user, who has no parts and no tail."""
    if head.parts:
        profile = format1.migrate(name, config, stored, head.forgotten, read_blob)
    else:
        profile = Profile(name, config, None, read_blob)
    profile.forgotten = 0.0  # That format let earlier events in, if they arrived later.
    for domain, tail in head.tail:
        profile.add(decoded(tail)[0].event(name, domain))
    profile.forgotten = head.forgotten
    return profile
