"""Synthetic users with known habits."""

import random

from nextpick.models.config import ModelConfig
from nextpick.models.predictor import SELECTED, Context
from nextpick.models.registry import Model
from nextpick.models.settings import Tuning
from nextpick.models.user.items import Items
from nextpick.models.user.profile import Profile
from nextpick.schemas.events import Event, Request

MONDAY = 1_704_067_200.0
HOUR, DAY = 3600, 86_400


def routine(user, days, seed=0, first_day=0, morning="news", evening="video"):
    """Each half of the day has a favourite, `gallery` follows `camera`, and some items are new."""
    rng = random.Random(f"{user} {seed}")
    events, last = [], None
    for day in range(first_day, first_day + days):
        for hour in sorted(rng.uniform(7, 23) for _ in range(24)):
            choices = [morning if hour < 15 else evening, "camera", "mail", "chat", f"{day} {hour}"]
            item = rng.choices(choices, [55, 10, 15, 17, 3])[0]
            last = "gallery" if last == "camera" and rng.random() < 0.9 else item
            events.append(Event(user, "app", MONDAY + day * DAY + hour * HOUR, item=last))
    return events


def crowd(users, days):
    events = (event for n in range(users) for event in routine(f"u{n}", days))
    return sorted(events, key=lambda event: event.time)


def config(prior=None, *params):
    return ModelConfig(tuning=Tuning(params, (f"={prior}",) if prior else ()))


def taught(events, prior=None, *params):
    profile = Profile("u", config(prior, *params))
    for event in events:
        profile.learn(event)
    return profile


def ask(profile, day, hour, domain="app", **fields):
    return profile.reply(Request("u", domain, MONDAY + day * DAY + hour * HOUR, **fields), "").items


def tops(events, prior=None, *params, moment="now"):
    """For each selection with a list: the first item's probability, and whether it was chosen."""
    profile, found = taught([], prior, *params), []

    def observe(domain, event, context):
        for top in domain.suggest(context if moment == "now" else domain.last, moment, 1):
            found.append((top.probability, top.item == event.item))

    for event in events:
        profile.learn(event, observe)
    return found


def hit_rate(found):
    return sum(hit for _, hit in found) / len(found)


def alone(events, **params):
    """A predictor that has learned these slots, each with its seconds after `MONDAY`."""
    model = Model.named("habit", params).predictor("app", Items())
    for slot, seconds in events:
        model.learn(slot, SELECTED, None, Context(MONDAY + seconds, MONDAY + seconds))
    return model
