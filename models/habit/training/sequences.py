"""A log as `habit` is given it: for each user and domain, the calls that `Profile` makes."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from datetime import tzinfo

import numpy as np

from nextpick.models.baselines.mru import MostRecentlyUsed
from nextpick.models.config import ModelConfig
from nextpick.models.habit.queue import DROP, STEP, bare_step, step
from nextpick.models.habit.simd import Array
from nextpick.models.predictor import Context, Parameters
from nextpick.models.registry import name_of
from nextpick.models.settings import Serving
from nextpick.models.user.items import Items
from nextpick.models.user.profile import Profile
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event

MOST_SEQUENCES = 2000
MOST_STEPS = 500_000
LONGEST_SEQUENCE = 20_000


class _Recorder(MostRecentlyUsed):
    def __init__(self, params: Parameters, domain: str, items: Items) -> None:
        super().__init__(params, domain, items)
        self.steps: list[bytes] = []

    def learn(self, slot: int, kind: int, duration: float | None, context: Context) -> None:
        self.steps.append(step(context, context.local, None, kind, slot + 1, 0, duration))

    def drop(self, slot: int) -> None:
        self.steps.append(bare_step(DROP, slot + 1))


def record_sequences(
    events: Sequence[Event], zone: tzinfo | None, rng: np.random.Generator
) -> list[Array]:
    """Arrays of `STEP`. Of a large log, only the first events of a sample of users are used."""
    config, sequences = ModelConfig(Serving(model=(name_of(_Recorder),)), zone=zone), []
    for user, own in _sample(events, rng).items():
        profile = Profile(user, config)
        for event in own:
            with contextlib.suppress(Refusal):
                profile.learn(event)
        for domain in profile.domains.values():
            recorder = domain.predictors[domain.served]
            assert isinstance(recorder, _Recorder)
            sequences.append(np.frombuffer(bytearray().join(recorder.steps), STEP))
    return sequences


def _sample(events: Sequence[Event], rng: np.random.Generator) -> dict[str, list[Event]]:
    sizes = Counter(event.user for event in events)
    users = sorted(user for user, size in sizes.items() if size > 1)
    chosen: dict[str, list[Event]] = {}
    room = MOST_STEPS
    for at in rng.permutation(len(users))[:MOST_SEQUENCES]:
        if room > 0:
            chosen[users[at]] = []
            room -= min(sizes[users[at]], LONGEST_SEQUENCE)
    for event in events:
        if (own := chosen.get(event.user)) is not None and len(own) < LONGEST_SEQUENCE:
            own.append(event)
    return chosen
