"""Draw docs/results.svg: each model's MRR, a panel for each output of `nextpick evaluate --json`.

    python benchmarks/figure.py Apps=apps.json Calls=calls.json --unseen Calls

habit is drawn only where its prior never saw the users: in a cross-validated result, or in one
named by --unseen.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

from nextpick.models.evaluation.plan import WITH_PRIOR
from nextpick.models.evaluation.report import drawing
from nextpick.models.registry import BASELINE, MODELS


def draw(axes: Axes, result: dict[str, Any], unseen: bool) -> None:
    scores, folds = result["models"], result["cross_validate"]
    for row, name in enumerate(MODELS):
        if name in scores and (name != WITH_PRIOR or folds or unseen):
            colour = drawing.COLOURS[name] if name == WITH_PRIOR else "#8fa3b5"
            bar = axes.barh(row, scores[name]["mrr"], 0.72, color=colour)
            axes.bar_label(
                bar, fmt="%.3f", padding=-29, color="white" if name == WITH_PRIOR else "k"
            )
    axes.axvline(scores[BASELINE]["mrr"], color="#222222", linestyle=":", linewidth=1, zorder=0.9)
    drawing.name_rows(axes, list(MODELS))
    prior = (
        f"{folds}-fold, by user" if folds else "prior from other logs" if unseen else "not shown"
    )
    axes.set_xlabel(f"MRR, {result['users']['scored']} users\n{WITH_PRIOR}: {prior}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", metavar="TITLE=FILE")
    parser.add_argument("--unseen", action="append", default=[], metavar="TITLE")
    parser.add_argument("--output", type=Path, default=Path("docs/results.svg"))
    arguments = parser.parse_args()
    files = dict(entry.split("=", 1) for entry in arguments.results)
    figure, row = drawing.panels(list(files), 3.5, sharex=True, sharey=True)
    for axes, (title, file) in zip(row, files.items(), strict=True):
        draw(axes, json.loads(Path(file).read_bytes()), title in arguments.unseen)
    arguments.output.write_bytes(drawing.svg(figure))


if __name__ == "__main__":
    with drawing.style():
        main()
