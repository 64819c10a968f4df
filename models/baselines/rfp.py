"""Recency, frequency and periodicity, the call paper's model."""

from functools import cache
from typing import Annotated

from msgspec import Meta, Struct, field

from nextpick.models.baselines.scoring import Scorer, best, padded
from nextpick.models.baselines.window import Window
from nextpick.models.predictor import Context, Parameters

NO_PEAK = 24

# LIMIT:POINTS pairs. A value gets the points of the lowest limit that it does not exceed.
Steps = Annotated[str, Meta(pattern=r"^\d{1,4}:\d{1,4}(/\d{1,4}:\d{1,4})*$")]


class Points(Parameters, frozen=True):
    recency_days: Annotated[int, Meta(ge=0, le=100_000)] = 5
    recent_hours: Annotated[float, Meta(ge=1e-6, le=1e6)] = 12.0
    top_points: Steps = "3:7/7:5/15:3"
    peak_points: Steps = "2:7/5:4/6:3/8:2"


class Rhythm(Struct, array_like=True):
    """By slot: the events in each hour of the day, and the earliest hour that has most."""

    hours: list[list[int] | None] = []
    peaks: list[int] = []
    window: Window = field(default_factory=Window)


@cache
def _points(steps: str) -> list[int]:
    """The points of each value from 0 to the highest limit."""
    points: list[int] = []
    for limit, worth in sorted(tuple(map(int, step.split(":"))) for step in steps.split("/")):
        points = padded(points, limit + 1, worth)
    return points


@cache
def _points_by_peak(steps: str, hour: int) -> list[float]:
    by_distance = padded(_points(steps), 13, 0)
    distances = (min((peak - hour) % 24, (hour - peak) % 24) for peak in range(24))
    return [*(float(by_distance[distance]) for distance in distances), 0.0]


class RecencyFrequencyPeriodicity(Scorer[Points, Rhythm]):
    """Points for a recent event, for rank by count overall and lately, and for a near peak hour."""

    parameters = Points
    empty = Rhythm

    def scores(self, context: Context) -> list[float]:
        params, items, length = self.params, self.items, len(self.items.names)
        by_peak = _points_by_peak(params.peak_points, context.hour)
        scores = [by_peak[peak] for peak in padded(self.state.peaks, length, NO_PEAK)]
        for slot in items.recent:
            recency = params.recency_days - (context.time - items.times[slot]) // 86_400
            if recency <= 0:
                break
            scores[slot] += recency
        by_place = _points(params.top_points)
        for counts in (items.counts, self.state.window.since(self._start(context), length)):
            for place, slot in enumerate(best(items, counts, len(by_place) - 1).slots, 1):
                if counts[slot]:
                    scores[slot] += by_place[place]
        return scores

    def learn(self, slot: int, kind: int, duration: float | None, context: Context) -> None:
        state = self.state
        state.window.add(slot, context.time, self._start(context))
        state.hours = padded(state.hours, slot + 1, None)
        state.peaks = padded(state.peaks, slot + 1, NO_PEAK)
        hours = state.hours[slot] = state.hours[slot] or [0] * 24
        hours[context.hour] += 1
        state.peaks[slot] = hours.index(max(hours))

    learn_late = learn

    def drop(self, slot: int) -> None:
        self.state.window.drop(slot)
        if slot < len(self.state.peaks):
            self.state.hours[slot], self.state.peaks[slot] = None, NO_PEAK

    def _start(self, context: Context) -> float:
        return context.time - self.params.recent_hours * 3600
