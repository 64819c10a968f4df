"""What was learned of a user before they had a journal. A rebuild starts from it."""

from collections import Counter
from collections.abc import Mapping

import msgspec
from msgspec import Struct

from nextpick.models.predictor import Context
from nextpick.models.registry import Model
from nextpick.models.user.blobs import Blobs, encode
from nextpick.models.user.entry import CONFIRMED, Entry
from nextpick.models.user.items import Items, Packed
from nextpick.models.user.learned import Learned

_PART_BYTES = 900_000
_part = msgspec.msgpack.Decoder(bytes)


class Saved(Struct, array_like=True):
    """A predictor's state, and the time of the last event that it learned."""

    state: bytes
    clock: float


class Base(Struct, array_like=True):
    """Its latest events were recovered into the journal. The `earlier` ones are only counted.

    They all lie at or before `horizon`, and `uncovered` says how many each item had.
    """

    items: Packed
    last: Context
    horizon: float
    earlier: int
    uncovered: dict[str, int]
    models: dict[str, Saved] = {}

    @classmethod
    def load(cls, parts: list[int], blobs: Blobs) -> "Base":
        return msgspec.msgpack.decode(b"".join(blobs.get(n, _part) for n in parts), type=cls)

    def store(self, blobs: Blobs) -> list[int]:
        whole = encode(self)
        return [blobs.add(whole[at : at + _PART_BYTES]) for at in range(0, len(whole), _PART_BYTES)]

    def start(self, domain: str, models: Mapping[str, Model]) -> tuple[Learned, dict[str, float]]:
        """The models as they stood, and the time up to which each has learned."""
        names, counts, times, recent = self.items
        learned = Learned(domain, models, Items((names[:], counts, times, recent[:])), self.last)
        clocks = dict.fromkeys(models, 0.0)
        for name, model in models.items():
            if saved := self.models.get(model.name):
                learned.predictors[name].load(saved.state)
                clocks[name] = saved.clock
        return learned, clocks

    def counted(self, entries: list[Entry]) -> list[bool]:
        """For each entry, whether it is in these counts already.

        Of an event before the horizon that cannot be known. It is taken as new, unless the oldest
        recovered event has come again too, as it does when the user's history is sent once more.
        """
        known = {"", *self.items[0]}
        oldest = next((entry for entry in entries if entry.origin), None)
        is_resent = oldest is not None and oldest.origin == CONFIRMED
        left, counted = Counter(self.uncovered if is_resent else ()), []
        for entry in entries:
            is_earlier = not entry.origin and entry.time <= self.horizon and left[entry.item] > 0
            left[entry.item] -= is_earlier
            counted.append(is_earlier or (entry.origin > 0 and entry.item in known))
        return counted

    def without(self, item: str, domain: str, models: Mapping[str, Model]) -> "Base":
        """Only the running models are kept, as only they can be made to drop the item."""
        learned, clocks = self.start(domain, models)
        learned.drop(learned.items.slots[item])
        saved = {
            model.name: Saved(learned.predictors[name].save(), clocks[name])
            for name, model in models.items()
            if model.name in self.models
        }
        earlier = self.earlier - self.uncovered.pop(item, 0)
        return Base(learned.items.pack(), self.last, self.horizon, earlier, self.uncovered, saved)
