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
from nextpick.models.placing import RUN, Places
from nextpick.models.predictor import SELECTED, Context
from nextpick.models.registry import MODELS, Model
from nextpick.models.settings import Serving
from nextpick.models.user.entry import Entry
from nextpick.models.user.items import Items
from nextpick.models.user.learned import Learned, context_of
from nextpick.models.user.profile import Profile
from nextpick.models.warmup import warm_up


def examples(history):
    """Each event's features and item. They are made before the clock starts, for all sides."""
    recent = []
    for event in history:
        yield features(msgspec.to_builtins(event.record()), recent), event.item
        recent = [event.item, *recent[:1]]


def ours(name, histories):
    """One call to rank and one to learn."""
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

    def work(steps):
        items = Items()
        predictor = model.predictor("app", items)
        slots = items.slots
        for context, item in steps:
            predictor.rank(context, "now", 7)
            slot = slots[item] if item in slots else items.add(item)
            predictor.learn(slot, SELECTED, None, context)
            items.touch(slot, context.time)
        predictor.save()

    return [partial(timed, partial(work, steps), sum(map(len, users))) for steps in users]


def in_runs(histories):
    """As `evaluate` has habit take a log: it places each item in the ranking, and learns it."""
    models, count = {"habit": Model.named("habit")}, sum(map(len, histories))

    def work(entries):
        learned = Learned("app", models, Items(), Context(0.0, 0.0))
        habit, places = learned.predictors["habit"], Places(array("h"), array("f"))
        for start in range(0, len(entries), RUN):
            run = entries[start : start + RUN]
            if learned.takes_at_once(run):
                habit.place_next("now", places)
                learned.learn_run(run, [entry.offset or 0 for entry in run])
                continue
            for entry in run:
                habit.place_next("now", places)
                learned.learn(entry, context_of(entry, entry.offset or 0))
        habit.flush()

    return [partial(timed, partial(work, list(map(Entry.of, each))), count) for each in histories]


def _wabbit_examples(histories):
    """For each user, the model's options, and each event's features and label."""
    for history in histories:
        labels = {item: n for n, item in enumerate(dict.fromkeys(e.item for e in history), 1)}
        options = f"--oaa {max(2, len(labels))} --probabilities --loss_function logistic --quiet"
        texts = [(" ".join(x).replace(":", "_"), labels[item]) for x, item in examples(history)]
        yield options, [(f"| {text}", f"{label} | {text}") for text, label in texts]


def wabbit(histories):
    """Through Python. Its models are made beforehand, and its probabilities are not even sorted."""

    def measure(options, steps):
        model = vowpalwabbit.Workspace(options)

        def work():
            for question, answer in steps:
                model.predict(question)
                model.learn(answer)

        return timed(work, sum(map(len, histories)))

    return [partial(measure, *user) for user in _wabbit_examples(histories)]


def wabbit_driver(histories, folder):
    """Its own loop, over a file for each user, less the time to make a model."""

    def cost(options, path):
        def work():
            vowpalwabbit.Workspace(f"{options} --data {path}").finish()

        return timed(work, sum(map(len, histories)))

    def measure(options, path):
        whole, empty = cost(options, path), cost(options, os.devnull)
        return Cost(whole.cpu - empty.cpu, whole.wall - empty.wall)

    parts = []
    for number, (options, steps) in enumerate(_wabbit_examples(histories)):
        path = Path(folder, str(number))
        path.write_text("".join(f"{answer}\n" for _, answer in steps))
        parts.append(partial(measure, options, path))
    return parts


def river(histories):
    users = [list(examples(history)) for history in histories]

    def work(steps):
        model = new_model()
        for context, item in steps:
            chances = model.predict_proba_one(context)
            heapq.nlargest(7, chances, key=chances.get)
            model.learn_one(context, item)

    return [partial(timed, partial(work, steps), sum(map(len, users))) for steps in users]


def run(events, rounds):
    histories = by_user(events)
    say(f"Rank and learn, {len(events):,} events of {len(histories)} users")
    contestants = {name: ours(name, histories) for name in MODELS}
    contestants["bulk"] = in_runs(histories)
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
