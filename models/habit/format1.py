"""What format 1 left unsaid, in priors and in stored users: the features, and the schedule."""

import numpy as np

from nextpick.models.habit.simd import WIDTH
from nextpick.models.habit.weights import Inputs, Schedule

_EVENT = """age days_ago events_ago hours_apart same_hour same_weekday same_part_of_week after_last
after_second soon_after_last before_last after_same_move pauses_apart gaps_apart its_pause its_dwell
same_network nearby ended_nearby not_chosen"""
_ITEM = """rank since_event since_selected since_first last_gap events_since selections
selections_month events_week events_day received returns last_length last_incoming last_missed bias
"""
_PRESENT = """this_pause last_pause earlier_pause in_burst history after_incoming after_missed
after_length after_timed last_was_new last_was_repeat last_was_return new_wifi located sine cosine
"""

INPUTS = Inputs(tuple(_EVENT.split()), tuple(_ITEM.split()), tuple(_PRESENT.split()))
SCHEDULES = (
    Schedule(0.0025, 200, 0.0003, 0.02, 1500, 3, 512),
    Schedule(0.0025, 200, 0.0003, 0, 150, 16, 512),
)

# A stored user is the format, this header, the items' features, and the events' thirteen fields.
HEADER = np.dtype(
    [
        ("prior", "<u8"),
        *[(name, "<u4") for name in ("clock", "count", "rows", "seen")],
        ("change", "<f4", (2, 6, WIDTH)),
    ]
)
FIELDS, WIDE_FIELDS, NARROW_FIELDS = 13, [0, 5, 6, 7, 8, 9, 10, 11], [1, 2, 3, 12]
