"""What the caller's signals add, and what late uploads cost: `python -m benchmarks.signals LOG`.

The events are real, and the signals and the delays are synthetic. Prints the MRR at `now` of users
with at least 100 selections. Models are driven directly, so no rebuild ever takes place.
"""

import argparse
import random
from pathlib import Path
from statistics import fmean

from msgspec.structs import replace
from xxhash import xxh32_intdigest

from nextpick.logs.reader import read_logs
from nextpick.models.evaluation.replay import timelines
from nextpick.models.predictor import Context
from nextpick.models.registry import Model
from nextpick.models.user.items import Items
from nextpick.models.user.learned import Learned, context_of
from nextpick.schemas import limits
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.settings import Locale

_FEWEST_SELECTIONS = 100
_ROUND, _UPLOAD = 100, 80  # In each round of events, the second device uploads after this many.

SIGNALS = {
    "no signal": lambda code, rng: {},
    "one bit, 90% right": lambda code, rng: {"bit": code % 2 ^ (rng.random() < 0.1)},
    "one of 12 values, set by the item": lambda code, rng: {"letter": code % 12},
    "four useless signals": lambda code, rng: {f"s{n}": rng.randrange(n) for n in (2, 3, 5, 12)},
}


def with_signals(events, kind):
    rng = random.Random(0)
    for event in events:
        signals = SIGNALS[kind](xxh32_intdigest(event.item.encode()), rng)
        yield replace(event, context={name: str(v) for name, v in signals.items()} or None), True


def with_second_device(events, upload):
    """It has half of the events before each upload. Those after the upload are scored."""
    rng, held = random.Random(0), []
    for at, event in enumerate(events):
        if upload and at % _ROUND < _UPLOAD and rng.random() < 0.5:
            held.append((event, False))
        else:
            yield event, at % _ROUND > _UPLOAD
        if at % _ROUND == _UPLOAD:
            yield from held if upload == "late" else ()
            held = []


def mrr(model, arrivals):
    """Of one user, whose events each come with whether they are scored."""
    learned, ranks = None, []
    for event, is_scored in arrivals:
        learned = learned or Learned(event.domain, {"": model}, Items(), Context(0.0, 0.0))
        context = context_of(event, event.offset or 0)
        if is_scored and event.is_selection:
            slots = learned.predictors[""].rank(context, "now", limits.ITEMS).slots
            slot = learned.items.find(event.item)
            ranks.append(1 / (slots.index(slot) + 1) if slot in slots else 0)
        learned.learn(event, context)
    return fmean(ranks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--models", default="habit,cll,nb,knn")
    arguments = parser.parse_args()
    users = timelines(read_logs([arguments.log], Normaliser(Locale())).events)
    users = [own for own in users if sum(e.is_selection for e in own) >= _FEWEST_SELECTIONS]
    rows = [(kind, with_signals, kind) for kind in SIGNALS]
    rows += [
        (f"second device: {u or 'in order'}", with_second_device, u) for u in ("", "late", "lost")
    ]
    models = [Model.named(name) for name in arguments.models.split(",")]
    print(" " * 36, *(f"{model.name:>8}" for model in models))
    for label, arrange, how in rows:
        scores = (fmean(mrr(model, arrange(own, how)) for own in users) for model in models)
        print(f"{label:36}", *(f"{score:8.4f}" for score in scores), flush=True)


if __name__ == "__main__":
    main()
