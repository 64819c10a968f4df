"""The parts of a report, and the look that all its plots share."""

import io
from base64 import b64encode
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import cycle
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nextpick.models.evaluation.summary import Difference, Estimate
from nextpick.models.evaluation.text import TextTable
from nextpick.models.registry import BASELINE, MODELS

_PALETTE = "#222222 #9a9a9a #8c6d46 #d9a400 #56b4e9 #0059a8 #cc79a7 #009e73 #7442c8 #e04a12"
_OWN_MODELS = cycle(["#b0005a", "#00808a", "#6b7d00", "#7a3b00"])
COLOURS = defaultdict(lambda: next(_OWN_MODELS), zip(MODELS, cycle(_PALETTE.split())))

FEWEST_SAMPLES = 5  # For quartiles.

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "nextpick",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9,
    "text.parse_math": False,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "lines.markersize": 4,
    "legend.frameon": False,
}


class Section(NamedTuple):
    """`source` is the analysis's place in its paper, and `image` an SVG data URL.

    The note of a section that is `left_out` says why it does not suit the log.
    """

    title: str
    source: str
    note: str
    image: str | None = None
    tables: Sequence[TextTable] = ()
    left_out: bool = False


def too_few_users(title: str) -> Section:
    return Section(title, "", f"it takes {FEWEST_SAMPLES} users", left_out=True)


def style() -> AbstractContextManager[None]:
    """Draw inside this. It leaves the look of the caller's own plots as it was."""
    return matplotlib.rc_context(_STYLE)


def panels(titles: Sequence[str], height: float = 3.3, **sharing: Any) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(min(10.5, 1.5 + 4.5 * len(titles)), height), layout="constrained")
    row = list(figure.subplots(1, len(titles), squeeze=False, **sharing)[0])
    for axes, title in zip(row, titles, strict=True):
        axes.set_title(title)
    return figure, row


def rows_height(rows: int) -> float:
    return 1.1 + 0.25 * rows


def line(axes: Axes, model: str, x: Any, y: Any, **style: Any) -> None:
    dashes = "--" if model == BASELINE else "-"
    axes.plot(x, y, dashes, color=COLOURS[model], label=model, linewidth=1.4, **style)


def legend(figure: Figure) -> None:
    """One legend below all panels."""
    handles: dict[str, Any] = {}
    for axes in figure.axes:
        found, labels = axes.get_legend_handles_labels()
        handles.update(zip(labels, found, strict=True))
    figure.legend(
        handles=list(handles.values()), loc="outside lower center", ncols=min(len(handles), 10)
    )


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(False, axis="y")
    axes.locator_params(axis="x", nbins=6)


def dots(axes: Axes, estimates: Mapping[str, Estimate | Difference]) -> None:
    """A row for each model, with its interval if it has one."""
    for row, (model, (mean, interval, *_)) in enumerate(estimates.items()):
        axes.plot(mean, row, "o", color=COLOURS[model], markersize=5)
        if interval:
            axes.hlines(row, *interval, color=COLOURS[model], linewidth=1.5)
    name_rows(axes, list(estimates))


def boxes(axes: Axes, samples: Mapping[str, np.ndarray]) -> None:
    """A row for each sample: its quartiles, with whiskers out to the extremes."""
    for row, (name, values) in enumerate(samples.items()):
        colour = COLOURS.get(name, COLOURS["rfp"])
        axes.boxplot(
            values,
            positions=[row],
            widths=0.6,
            whis=(0, 100),
            orientation="horizontal",
            patch_artist=True,
            showcaps=False,
            boxprops={"facecolor": colour + "55", "edgecolor": colour},
            whiskerprops={"color": colour},
            medianprops={"color": colour, "linewidth": 2},
        )
    name_rows(axes, list(samples))


def svg(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()


def image(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + b64encode(svg(figure)).decode()
