"""Builds the dashboards' JSON with Grafana's Foundation SDK. `make generate` runs this."""

from pathlib import Path
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, dashboard, prometheus, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import (
    DataSourceRef,
    VariableOption,
    VariableRefresh,
)

from nextpick.deploy.grafana.panels import OPERATIONS, QUALITY, Panel

_SOURCE = DataSourceRef(type_val="prometheus", uid="${source}")


def files() -> dict[Path, str]:
    domains = (
        dashboard.QueryVariable("domain")
        .label("Domain")
        .datasource(_SOURCE)
        .query("label_values(nextpick_selections_total, domain)")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
        .include_all(True)
        .all_value(".*")
    )
    quality = (
        _board("Quality", QUALITY)
        .with_variable(domains)
        .with_variable(_choice("n", "N", "1,3,5,6,7", "6"))
        .with_variable(_choice("window", "Window", "2m,15m,1h,1d", "15m"))
    )
    boards = {"quality": quality, "operations": _board("Operations", OPERATIONS)}
    encode = JSONEncoder(sort_keys=True, indent=1).encode
    folder = Path(__file__).with_name("dashboards")
    return {folder / f"{name}.json": encode(board.build()) + "\n" for name, board in boards.items()}


def _board(title: str, rows: dict[str, list[Panel]]) -> dashboard.Dashboard:
    board = (
        dashboard.Dashboard(f"nextpick: {title}")
        .uid(f"nextpick-{title.lower()}")
        .tags(["nextpick"])
        .time("now-1h", "now")
        .refresh("30s")
        .with_variable(dashboard.DatasourceVariable("source").label("Source").type("prometheus"))
    )
    for heading, panels in rows.items():
        board.with_row(dashboard.Row(heading))
        for panel in panels:
            board.with_panel(_graph(panel))
    return board


def _graph(panel: Panel) -> timeseries.Panel:
    graph = timeseries.Panel().title(panel.title).description(panel.description).unit(panel.unit)
    graph.datasource(_SOURCE).span(8).height(8)
    graph.legend(common.VizLegendOptions().show_legend(True))
    for letter, (legend, query) in zip(ascii_uppercase, panel.queries.items(), strict=False):
        graph.with_target(prometheus.Dataquery().expr(query).legend_format(legend).ref_id(letter))
    return graph


def _choice(name: str, label: str, values: str, chosen: str) -> dashboard.CustomVariable:
    current = VariableOption(selected=True, text=chosen, value=chosen)
    return dashboard.CustomVariable(name).label(label).values(values).current(current)


if __name__ == "__main__":
    for path, content in files().items():
        path.write_text(content)
