"""The Python API, on synthetic logs."""

import ast
import json
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner

import nextpick
from nextpick.cli import cli
from nextpick.models.habit.training import fit
from nextpick.models.habit.training.fit import train
from tests.nextpick.manual import blocks, run_examples

START = 1_704_067_200
ROWS = [
    {"user": user, "timestamp": START + 600 * n, "item": item}
    for user, items in {"u": "aabacab", "007": "xxy"}.items()
    for n, item in enumerate(items)
]


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    return path


def test_the_manuals_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    # A prior of a few events is quick to fit.
    monkeypatch.setattr(fit, "train", lambda events, *a, **k: train(events[:100], *a, **k))
    sample = CliRunner().invoke(cli, ["sample", "--users", "12", "--events", "3000"])
    Path("log.jsonl").write_text(sample.stdout)
    Path("hourly.py").write_text(*blocks("python"))
    run_examples(block for block in blocks("pycon") if "Client" not in block)


def test_importing_loads_no_library():
    code = "import sys; old = {*sys.modules}; import nextpick; print(*{*sys.modules} - old)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"nextpick"}


def test_type_checkers_see_every_export():
    tree = ast.parse(Path(nextpick.__file__).read_text())
    typed = [n.asname for n in ast.walk(tree) if isinstance(n, ast.alias) and n.asname]
    assert sorted(typed) == nextpick.__all__
    assert all(getattr(nextpick, name) is not None for name in typed)
    assert Path(nextpick.__file__).with_name("py.typed").exists()


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_a_table_scores_as_the_command_scores_a_file(log, table):
    flags = ["--models", "wd", "--param", "wd.decay=0.5", "--sweep", "wd.decay=0,9", "--json"]
    printed = json.loads(CliRunner().invoke(cli, ["evaluate", str(log), *flags]).stdout)
    options = {"param": {"wd.decay": 0.5}, "sweep": {"wd.decay": [0, 9]}}
    assert nextpick.evaluate(table(ROWS), ["wd"], **options).to_dict() == printed


@pytest.mark.parametrize("protocol", ["all", "last20"])
def test_scores_by_event_and_by_user_add_up(log, protocol):
    result = nextpick.evaluate(log, ["mfu", "cll"], protocol=protocol, recall=[2])
    measures = ["recall@1", "recall@2", "dcg", "mrr"]
    by_user = result.by_event.groupby(["model", "user"])[measures].mean()
    pd.testing.assert_frame_equal(by_user, result.by_user[measures])
    overall = result.scores[measures].sort_index()
    pd.testing.assert_frame_equal(by_user.groupby("model").mean(), overall)
    assert result.prelaunch.index.unique("model").tolist() == ["cll"]


def test_by_event_names_the_selections_among_other_events():
    calls = pd.DataFrame(ROWS[:4]).rename(columns={"item": "contact"})
    calls["direction"] = ["missed", "outgoing", "incoming", "outgoing"]
    events = nextpick.evaluate(pd.concat([calls, calls]), "mru").by_event
    assert events[["item", "position"]].values.tolist() == [["a", 1], ["a", 2]]
    assert events.timestamp.tolist() == [
        datetime.fromtimestamp(START + s, UTC) for s in (600, 1800)
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"moment": "later"}, "choose from now, ahead"),
        ({"min_events": 0}, "at least 1"),
        ({"min_events": "many"}, "`min_events`: Expected `int`"),
        ({"models": [dict]}, "subclass of nextpick.Predictor"),
        ({"baseline": "lru"}, "unknown model"),
        ({"timezone": "Mars"}, "unknown time zone"),
        ({"fill": True, "moment": "ahead"}, "--moment now"),
    ],
)
def test_a_wrong_option_is_named(log, options, message):
    with pytest.raises(nextpick.NextpickError, match=message):
        nextpick.evaluate(log, **{"models": "mru"} | options)


def test_a_misspelled_option_is_not_ignored(log):
    with pytest.raises(TypeError, match="min_event"):
        nextpick.evaluate(log, "mru", min_event=np.int64(3))


def test_refused_rows_give_a_warning():
    with pytest.warns(UserWarning, match="1 of 11 rows were refused"):
        result = nextpick.evaluate(pd.DataFrame([*ROWS, ROWS[0] | {"timestamp": 5}]), "mru")
    assert result.rows.refused == {"bad_clock": 1}


def test_training_does_not_overwrite_a_log(log):
    with pytest.raises(nextpick.NextpickError, match="one of the logs"):
        nextpick.train(log, log)


def test_a_report_leaves_the_callers_plot_style_alone(log, tmp_path):
    import matplotlib

    before = dict(matplotlib.rcParams)
    nextpick.evaluate(log, "mru").write_report(tmp_path / "new" / "folder")
    assert dict(matplotlib.rcParams) == before


def taking_up(starts):
    return pd.DataFrame(
        {"user": user, "timestamp": START + start + n, "item": item}
        for user, start in starts.items()
        for n, item in enumerate(["mail", "maps", f"only {user}"])
    )


def filled(log, **options):
    result = nextpick.evaluate(log, "mru", fill=True, popular_min_users=2, **options)
    return result.by_event.groupby("user").position.agg(list).to_dict(), result.to_dict()


def test_fill_knows_only_what_other_users_did_before():
    positions, document = filled(taking_up({"c": 200, "a": 0, "b": 100}))
    assert positions == {"a": [0, 0, 0], "b": [0, 0, 0], "c": [1, 2, 0]}
    assert document["gain_from_fill"] == pytest.approx(document["models"]["mru"]["mrr_first_5"])
    assert document["gain_from_fill"] == pytest.approx(1.5 / 9)


def test_fill_scores_nothing_in_a_domain_that_is_not_shared():
    log = taking_up({"c": 200, "a": 0, "b": 100}).assign(domain="site")
    assert filled(log)[1]["gain_from_fill"] == 0
    assert filled(log, popular_domains=["site"])[1]["gain_from_fill"] > 0
