"""What each head attends to before training, as doublings of a vote for each unit of a cue."""

from models.habit import cues

HEADS: tuple[dict[int, float], ...] = (
    {cues.ALWAYS: 2},
    {cues.ALWAYS: 3, cues.AGE: -3},
    {cues.ALWAYS: 3, cues.EVENTS_AGO: -5},
    {cues.ALWAYS: 4, cues.DAYS_AGO: -6},
    {cues.ALWAYS: 3, cues.HOURS_APART: -5},
    {cues.SAME_HOUR: 4, cues.HOURS_APART: -2, cues.DAYS_AGO: -2},
    {cues.ALWAYS: -2, cues.SAME_WEEKDAY: 3, cues.SAME_PART_OF_WEEK: 3, cues.HOURS_APART: -3},
    {cues.ALWAYS: -3, cues.AFTER_LAST: 6},
    {cues.ALWAYS: -2, cues.AFTER_LAST: 5, cues.EVENTS_AGO: -2, cues.PAUSES_APART: -2},
    {cues.ALWAYS: -4, cues.AFTER_LAST: 4, cues.AFTER_SECOND: 4},
    {cues.ALWAYS: -2, cues.SOON_AFTER_LAST: 2, cues.BEFORE_LAST: 3},
    {cues.ALWAYS: 3, cues.PAUSES_APART: -5},
    {cues.SAME_NETWORK: 4, cues.NEARBY: 4},
    {cues.ALWAYS: -2, cues.ENDED_NEARBY: 6},
    {cues.WAS_INCOMING: 2, cues.WAS_MISSED: 4, cues.AGE: -3},
    {cues.ALWAYS: -2, cues.AFTER_SAME_KIND: 3, cues.AFTER_SAME_STANDING: 2, cues.PAUSES_APART: -3},
)
