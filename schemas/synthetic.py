"""Seeded synthetic users, for the demo and for load tests. They prove nothing about accuracy."""

import heapq
import random
from collections.abc import Iterator
from operator import attrgetter

from nextpick.schemas.events import Event
from nextpick.schemas.records import APP, CALL, Direction

START = 1_700_000_000
_APPS = [
    "chat",
    "mail",
    "browser",
    "camera",
    "maps",
    "music",
    "news",
    "weather",
    "calendar",
    "notes",
    "bank",
    "photos",
    "video",
    "podcasts",
    "transit",
    "fitness",
    "reader",
    "shop",
]
_DIRECTIONS: list[Direction] = ["outgoing", "incoming", "missed"]


def events(users: int, seed: int = 0) -> Iterator[Event]:
    """An endless log in time order."""
    streams = (_person(f"user{n}", random.Random(f"{seed}:{n}")) for n in range(users))
    return heapq.merge(*streams, key=attrgetter("time"))


def _person(user: str, chance: random.Random) -> Iterator[Event]:
    """Has favourites for each part of the day, apps that lead to others, and calls people back."""
    contacts = [f"contact{n}" for n in range(12)]
    liking = [1 / rank**1.5 for rank in range(1, len(_APPS) + 1)]
    by_daypart = [chance.sample(_APPS, len(_APPS)) for _ in range(4)]
    leads_to = {app: chance.choice(_APPS) for app in _APPS}
    time, app, missed = float(START), _APPS[0], None
    while True:
        in_burst = chance.random() < 0.55
        time += 1 + round(chance.expovariate(1 / (40 if in_burst else 3_600)))
        hour = time // 3600 % 24
        if chance.random() < 0.2:
            contact = chance.choices(contacts, liking[: len(contacts)])[0]
            direction = chance.choices(_DIRECTIONS, (6, 3, 1))[0]
            if missed and chance.random() < 0.7:
                contact, direction = missed, "outgoing"
            missed = contact if direction == "missed" else None
            yield Event(user, CALL, time, 0, item=contact, direction=direction)
        else:
            follows = in_burst and chance.random() < 0.6
            app = (
                leads_to[app] if follows else chance.choices(by_daypart[int(hour // 6)], liking)[0]
            )
            yield Event(user, APP, time, 0, wifi="work" if 9 <= hour < 17 else "home", item=app)
