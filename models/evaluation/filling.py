"""Where a first-time choice stood in a list that `fill` completed."""

from collections.abc import Iterable
from contextlib import suppress

from nextpick.models.config import ModelConfig
from nextpick.models.popularity import FIRST_ITEMS, MemoryRecords, Popularity
from nextpick.models.user.profile import Profile
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event, Request


def filled_positions(events: Iterable[Event], config: ModelConfig) -> dict[int, int]:
    """By the `id` of each event whose item was filled in. All users count as one partition.

    Events are in time order, so a list knows only what came before it. Filled items follow all
    known ones, so their places are the same for every model, and only first uses need learning.
    """
    popularity = Popularity(MemoryRecords(), config.popular_min_users)
    profiles: dict[tuple[str, str], Profile] = {}
    positions = {}
    for event in events:
        if event.domain not in config.popular_domains:
            continue
        key = event.user, event.domain
        profile = profiles.get(key) or profiles.setdefault(key, Profile(event.user, config))
        known = profile.domain(event.domain).items.slots
        if event.direction is None and (event.item in known or len(known) >= FIRST_ITEMS):
            continue
        if event.is_selection and len(known) < config.list_length:
            request = Request(event.user, event.domain, event.time, fill=True)
            for position, entry in enumerate(profile.reply(request, "", popularity).items, 1):
                if entry.new and entry.item == event.item:
                    positions[id(event)] = position
        with suppress(Refusal):
            profile.learn(event)
        popularity.count(repr(key).encode(), profile.taken_up())
    return positions
