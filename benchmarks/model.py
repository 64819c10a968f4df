"""Rank and learn in one process: ours beside Vowpal Wabbit and River."""

import heapq
import os
import tempfile
from array import array
from functools import partial
from pathlib import Path

import msgspec
import vowpalwabbit

from benchmarks.peers.features import features
from benchmarks.peers.quix import new_model
from benchmarks.results import Cost, alternate, compare, say, timed
from benchmarks.workloads import by_user
from nextpick.models.config import ModelConfig
from nextpick.models.placing import Places
from nextpick.models.predictor import SELECTED, Context
from nextpick.models.registry import MODELS, Model
from nextpick.models.settings import Serving
from nextpick.models.user.items import Items
from nextpick.models.user.profile import Profile
from nextpick.models.warmup import warm_up


def examples(history):
    """Each event's features and item. They are made before the clock starts, for all sides."""
    recent = []
    for event in history:
        yield features(msgspec.to_builtins(event.record()), recent), event.item
        recent = [event.item, *recent[:1]]


def ours(name, histories, in_bulk=False):
    """One call to rank and one to learn or, `in_bulk`, as `evaluate` has habit take a log."""
    warm_up(ModelConfig(Serving((name,))))
    model = Model.named(name)
    users = [
        [
            (
                Context(e.time, e.time + 60 * (e.offset or 0), e.latitude, e.longitude, e.wifi),
                e.item,
            )
            for e in history
        ]
        for history in histories
    ]

    def work():
        for steps in users:
            items = Items()
            predictor = model.predictor("app", items)
            slots, places = items.slots, Places(array("h"), array("f"))
            for context, item in steps:
                if in_bulk:
                    predictor.place_next("now", places)
                else:
                    predictor.rank(context, "now", 7)
                slot = slots[item] if item in slots else items.add(item)
                predictor.learn(slot, SELECTED, None, context)
                items.touch(slot, context.time)
            predictor.save()

    return partial(timed, work, sum(map(len, users)))


def _wabbit_examples(histories):
    """For each user, the model's options, and each event's features and label."""
    for history in histories:
        labels = {item: n for n, item in enumerate(dict.fromkeys(e.item for e in history), 1)}
        options = f"--oaa {max(2, len(labels))} --probabilities --loss_function logistic --quiet"
        texts = [(" ".join(x).replace(":", "_"), labels[item]) for x, item in examples(history)]
        yield options, [(f"| {text}", f"{label} | {text}") for text, label in texts]


def wabbit(histories):
    """Through Python. Its models are made beforehand, and its probabilities are not even sorted."""
    users = list(_wabbit_examples(histories))

    def measure():
        models = [vowpalwabbit.Workspace(options) for options, _ in users]

        def work():
            for model, (_, steps) in zip(models, users, strict=True):
                for question, answer in steps:
                    model.predict(question)
                    model.learn(answer)

        return timed(work, sum(map(len, histories)))

    return measure


def wabbit_driver(histories, folder):
    """Its own loop, over a file for each user, less the time to make a model."""
    runs = []
    for number, (options, steps) in enumerate(_wabbit_examples(histories)):
        path = Path(folder, str(number))
        path.write_text("".join(f"{answer}\n" for _, answer in steps))
        runs.append((options, path))

    def cost(empty):
        def work():
            for options, path in runs:
                vowpalwabbit.Workspace(f"{options} --data {os.devnull if empty else path}").finish()

        return timed(work, sum(map(len, histories)))

    return lambda: Cost(*(a - b for a, b in zip(cost(False), cost(True), strict=True)))


def river(histories):
    users = [list(examples(history)) for history in histories]

    def work():
        for steps in users:
            model = new_model()
            for context, item in steps:
                chances = model.predict_proba_one(context)
                heapq.nlargest(7, chances, key=chances.get)
                model.learn_one(context, item)

    return partial(timed, work, sum(map(len, users)))


def run(events, rounds):
    histories = by_user(events)
    say(f"Rank and learn, {len(events):,} events of {len(histories)} users")
    contestants = {name: ours(name, histories) for name in MODELS}
    contestants["bulk"] = ours("habit", histories, in_bulk=True)
    with tempfile.TemporaryDirectory() as folder:
        peers = {"driver": wabbit_driver(histories, folder), "wabbit": wabbit(histories)}
        costs = alternate(rounds, **contestants, **peers, river=river(histories))
    compare(costs, "bulk", "driver")
    for pair in (("habit", "driver"), ("habit", "wabbit"), ("habit", "river"), ("cll", "river")):
        compare(costs, *pair)
    _by_length_of_history(max(histories, key=len))


def _by_length_of_history(history):
    """The same events again and again, a year later each time, so that only the length grows."""
    profile, costs = Profile("", ModelConfig()), []
    for lap in range(10):
        events = [msgspec.structs.replace(e, time=e.time + lap * 4e7) for e in history]

        def work(events=events):
            for event in events:
                profile.learn(event)
                profile.predict_ahead(event, "")

        costs.append(timed(work, len(events)).cpu)
    laps = " ".join(f"{cost:.1f}" for cost in costs)
    say(f"  habit, learn and list, µs in each further {len(history):,} events of a user: {laps}")
