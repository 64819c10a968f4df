"""What `nextpick.evaluate` returns."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from nextpick.logs.log import Tally
from nextpick.models.evaluation import text
from nextpick.models.evaluation.document import document
from nextpick.models.evaluation.outcomes import Threshold
from nextpick.models.evaluation.results import Progress, Results
from nextpick.models.evaluation.verdict import Verdict
from nextpick.options import File
from nextpick.schemas.errors import NextpickError

if TYPE_CHECKING:
    from pandas import DataFrame


class Evaluation:
    """The scores of an evaluation. The tables need pandas; `verdict` and `to_dict` do not.

    `rows` says how many rows of the logs were used, refused or left out.
    """

    def __init__(self, results: Results, rows: Tally, logs: list[str], progress: Progress) -> None:
        self.results, self.rows = results, rows
        self._logs, self._progress = logs, progress

    def __repr__(self) -> str:
        results = self.results
        return "\n".join([text.headline(results), *text.grounds(results), *text.facts(results)])

    @property
    def verdict(self) -> Verdict:
        """Which model to serve, and how surely it beats the baseline."""
        return self.results.verdict

    @cached_property
    def scores(self) -> "DataFrame":
        """A row for each model and swept value: means within each user, then over users."""
        summary, baseline = self.results.summary, self.results.plan.baseline
        rows = []
        for label in self.results.scored.positions:
            gain = summary.difference(label, baseline)
            low, high = gain.interval or (None, None)
            compared = {"gain": gain.mean, "gain_low": low, "gain_high": high}
            rows.append({"model": label, **summary.scores(label), **compared})
        return _frame(rows).set_index("model").astype(float)

    @cached_property
    def by_user(self) -> "DataFrame":
        """A row for each model and user."""
        scored, summary = self.results.scored, self.results.summary
        columns = self._for_each_model(
            len(scored.users), user=scored.users, selections=scored.sizes
        )
        for name in summary.measures:
            columns[name] = np.concatenate([summary.by_user[m, name] for m in scored.positions])
        return _frame(columns).set_index(["model", "user"]).sort_index()

    @cached_property
    def by_event(self) -> "DataFrame":
        """A row for each model and scored selection.

        `position` is the chosen item's, or 0 for a miss. `confidence` is the probability that the
        model gave to its first item.
        """
        scored = self.results.scored
        events, labels = self.results.selections(scored), scored.positions
        columns = self._for_each_model(
            len(events),
            user=scored.each(scored.users),
            domain=np.array([event.domain for event in events], object),
            timestamp=np.array([round(event.time * 1e6) for event in events], "datetime64[us]"),
            item=np.array([event.item for event in events], object),
        )
        unknown = np.full(len(events), np.nan, np.float32)
        columns["position"] = np.concatenate(list(labels.values()))
        columns["confidence"] = np.concatenate([scored.confidences.get(m, unknown) for m in labels])
        for name, measure in self.results.summary.measures.items():
            columns[name] = np.concatenate([scored.by_selection(m, measure) for m in labels])
        frame = _frame(columns)
        return frame.assign(timestamp=frame["timestamp"].dt.tz_localize("UTC"))

    @cached_property
    def prelaunch(self) -> "DataFrame":
        """For each model with probabilities and each threshold: how often it fires and is right."""
        scored = self.results.scored
        rows = [(label, *each) for label in scored.positions for each in scored.prelaunch(label)]
        return _frame(rows, columns=["model", *Threshold._fields]).set_index(["model", "threshold"])

    def to_dict(self) -> dict[str, Any]:
        """What `nextpick evaluate --json` prints."""
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(document(self.results)))
        return plain

    def write_report(self, folder: File) -> Path:
        """Write the report as index.html in the folder, and return its path."""
        from nextpick.models.evaluation.report.page import write_report

        return write_report(self.results, self._logs, Path(folder), self._progress)

    def _for_each_model(self, rows: int, **columns: np.ndarray) -> dict[str, np.ndarray]:
        labels = np.array(list(self.results.scored.positions), object)
        repeated = {name: np.tile(column, len(labels)) for name, column in columns.items()}
        return {"model": np.repeat(labels, rows), **repeated}


def _frame(data: Any, **options: Any) -> "DataFrame":
    try:
        from pandas import DataFrame
    except ImportError:
        raise NextpickError("these tables need pandas: install it, or use to_dict()") from None
    return DataFrame(data, **options)
