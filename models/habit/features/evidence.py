"""The kinds of evidence that the network uses, and how to blind it to one."""

from typing import NamedTuple

from nextpick.models.habit.features import event_features as cues
from nextpick.models.habit.features import item_features as traits
from nextpick.models.habit.network import (
    OF_ITEM,
    OF_STANDING,
    PRESENT,
    STANDING_SHARES,
    TRAITS,
    WHICH_STANDING,
)
from nextpick.models.habit.simd import WIDTH, Array


class Evidence(NamedTuple):
    cues: tuple[int, ...] = ()
    traits: tuple[int, ...] = ()
    present: tuple[int, ...] = ()
    standing: bool = False


KINDS = {
    "recency": Evidence(
        (cues.AGE, cues.DAYS_AGO, cues.EVENTS_AGO),
        (
            traits.RECENCY,
            traits.SINCE_EVENT,
            traits.SINCE_SELECTED,
            traits.EVENTS_SINCE,
            traits.EVENTS_DAY,
            traits.EVENTS_WEEK,
        ),
        standing=True,
    ),
    "sequence": Evidence(
        (
            cues.AFTER_LAST,
            cues.AFTER_SECOND,
            cues.SOON_AFTER_LAST,
            cues.BEFORE_LAST,
            cues.AFTER_SAME_MOVE,
        ),
        present=(cues.LAST_WAS_NEW, cues.LAST_WAS_REPEAT, cues.LAST_WAS_RETURN),
    ),
    "pauses": Evidence(
        (cues.PAUSES_APART, cues.GAPS_APART, cues.ITS_PAUSE, cues.ITS_DWELL),
        (traits.LAST_GAP,),
        (cues.THIS_PAUSE, cues.LAST_PAUSE, cues.EARLIER_PAUSE, cues.IN_BURST),
    ),
    "hour": Evidence((cues.HOURS_APART, cues.SAME_HOUR), present=(cues.SINE, cues.COSINE)),
    "weekday": Evidence((cues.SAME_WEEKDAY, cues.SAME_PART_OF_WEEK)),
    "place": Evidence(
        (cues.SAME_NETWORK, cues.NEARBY, cues.ENDED_NEARBY), present=(cues.NEW_WIFI, cues.LOCATED)
    ),
    "calls": Evidence(
        (cues.NOT_CHOSEN,),
        (traits.RECEIVED, traits.LAST_LENGTH, traits.LAST_INCOMING, traits.LAST_MISSED),
        (cues.AFTER_INCOMING, cues.AFTER_MISSED, cues.AFTER_LENGTH, cues.AFTER_TIMED),
    ),
}


def blind_readout(readout: Array, evidence: Evidence) -> None:
    """Zero what reads this evidence, in an array whose last two axes are a readout's."""
    readout[..., OF_ITEM + TRAITS, evidence.traits] = 0
    if evidence.standing:
        readout[..., (OF_STANDING + STANDING_SHARES, OF_STANDING + WHICH_STANDING), :] = 0


def blind(nets: Array, evidence: Evidence) -> None:
    """Zero every weight that reads this evidence."""
    nets["heads"][:, evidence.cues] = 0
    nets["from_item"][:, :, [TRAITS * WIDTH + trait for trait in evidence.traits]] = 0
    nets["from_standing"][:, :, [PRESENT * WIDTH + at for at in evidence.present]] = 0
    if evidence.standing:
        for group in (STANDING_SHARES, WHICH_STANDING):
            nets["from_standing"][:, :, group * WIDTH : (group + 1) * WIDTH] = 0
    blind_readout(nets["readout"], evidence)
