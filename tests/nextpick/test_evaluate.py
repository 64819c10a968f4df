"""`evaluate` and `predict` as users run them, on synthetic logs."""

import json
import os
import random
import re
import subprocess
import sys
from html import unescape

import pytest
from click.testing import CliRunner

from nextpick.cli import cli
from nextpick.schemas.errors import NextpickError

START = 1_704_067_200
MARKUP = "<script>alert('$x^$')</script>\x1b[31m\x9b"


def write(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path)


def uses(items, user="u", **fields):
    return [
        {"user": user, "timestamp": START + 600 * n, "item": item, **fields}
        for n, item in enumerate(items)
    ]


def nextpick(*arguments):
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "log.jsonl", uses("aabac") + uses("xx", "007"))


def test_json_has_the_promised_shape_and_always_mru(log):
    result = nextpick("evaluate", log, "--models", "mfu", "--recall", "2", "--json")
    models = json.loads(result.stdout)["models"]
    assert list(models) == ["mru", "mfu"]
    assert models["mfu"]["users"] == {
        "007": {"recall@1": 0.5, "recall@2": 0.5, "recall@6": 0.5, "dcg": 0.5, "mrr": 0.5},
        "u": {"recall@1": 0.4, "recall@2": 0.4, "recall@6": 0.4, "dcg": 0.4, "mrr": 0.4},
    }
    assert [
        models["mru"][name] for name in ("recall@1", "recall@6", "dcg", "mrr")
    ] == pytest.approx([0.35, 0.45, 0.45, 0.4])
    assert models["mfu"]["difference_from_mru"]["mrr"] == {
        "mean": pytest.approx(0.05),
        "interval": pytest.approx([0, 0.1]),
        "users_above": 0.5,
    }


def test_the_table(log):
    text = nextpick(
        "evaluate", log, "--models", "mfu", "--sweep", "wd.decay=9", "--intervals"
    ).stdout
    assert "Scored 7 selections of 2 users" in text
    assert re.search(r"mfu +0\.4500 +0\.400 to 0\.500 +\+0\.0500 +\+0\.000 to \+0\.100 +50%", text)
    assert re.search(r"wd\.decay=9 +0\.3500", text)
    assert "DCG against mru" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--models", "lru"], "unknown model 'lru'"),
        (["--recall", "0"], "--recall"),
        (["--sweep", "knn"], "MODEL.NAME=a,b,c"),
        (["--sweep", "knn.q=1"], "its parameters"),
        (["--domain", "call"], "in the domain 'call'"),
        (["--cross-validate", "3"], "there are 2"),
        (["--cross-validate", "2", "--models", "cll"], "add it to --models"),
    ],
)
def test_evaluate_says_what_is_wrong(log, arguments, message):
    with pytest.raises(NextpickError, match=message):
        nextpick("evaluate", log, *arguments)


def test_the_verdict_comes_first_and_is_against_the_chosen_baseline(log):
    flags = ["--models", "wd", "--baseline", "mfu"]
    assert nextpick("evaluate", log, *flags).stdout.startswith("Keep mfu: no model")
    result = json.loads(nextpick("evaluate", log, *flags, "--json").stdout)
    assert result["verdict"]["serve"] == result["verdict"]["baseline"] == "mfu"
    recent = result["models"]["mru"]
    assert recent["difference_from_baseline"]["mrr"]["mean"] == pytest.approx(-0.05)
    assert recent["difference_from_mru"]["mrr"]["mean"] == 0


def reported(tmp_path, records, model):
    log = write(tmp_path / "<i>.jsonl", records)
    nextpick("evaluate", log, "--models", model, "--report", str(tmp_path / "out"))
    page = (tmp_path / "out" / "index.html").read_text()
    assert not re.search("<script|<b>|<i>", page)
    assert "<i>.jsonl" in unescape(page)
    assert not re.search("alert|<b>", unescape(page)), "it names no user and no item"
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="(.*?)"', page)
    )
    return unescape(page), re.findall(r"<h3>(.*?)(?: <small>|</h3>)", unescape(page))


def habits(users):
    rng, items = random.Random(0), [MARKUP, "b", "c", "d"]
    return [
        r for n in range(users) for r in uses(rng.choices(items, [9, 2, 1, n], k=60), f"<b>{n}")
    ]


def test_the_report_of_usage_opens_with_the_verdict(tmp_path):
    page, titles = reported(tmp_path, habits(5), "cll")
    assert "<h1>Serve cll: it beats mru" in page
    assert titles == [
        "Gain over mru",
        "Pre-launch thresholds",
        "Average scores",
        "Percentiles of user scores",
        "Offsets from mru",
        "Learning curves",
        "Recall by list length",
        "Sweep of cll.rate",
        "Time and memory",
    ]
    assert "The call paper's analyses: no call was scored." in page


def test_the_report_of_a_few_callers_has_what_suits_them(tmp_path):
    calls = [{"contact": r.pop("item"), "direction": "outgoing", **r} for r in habits(2)]
    page, titles = reported(tmp_path, calls, "wd")
    assert titles == [
        "Gain over mru",
        "Average scores",
        "Learning curves",
        "Recall by list length",
        "Time and memory",
        "Accuracy by list length",
        "Top contacts",
        "Recent and frequent contacts overlap",
        "Peak hours",
        "One pair's day",
    ]
    assert "Socialness: it takes 5 users." in page


def test_a_closed_pipe_does_not_lose_the_report(tmp_path):
    log = write(tmp_path / "log.jsonl", [*uses("aab"), *uses("a", timestamp="refused")])
    reader, writer = os.pipe()
    os.close(reader)
    command = ["-m", "nextpick", "evaluate", log, "--models", "mru", "--report", str(tmp_path)]
    subprocess.run([sys.executable, *command], stdout=writer, stderr=writer, timeout=120)
    os.close(writer)
    assert (tmp_path / "index.html").read_text().endswith("</html>")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("items", ["a", "a" * 12, "aabbccd"])
def test_the_report_of_a_tiny_log(tmp_path, items):
    calls = [{"contact": r.pop("item"), "direction": "outgoing", **r} for r in uses(items)]
    log = write(tmp_path / "log.jsonl", calls)
    nextpick("evaluate", log, "--models", "mru", "--report", str(tmp_path))
    assert ">nan<" not in (tmp_path / "index.html").read_text()


def predicted(*arguments):
    return json.loads(nextpick("predict", *arguments, "--model", "mfu", "--json").stdout)


def names(record):
    return [entry["item"] for entry in record["items"]]


def test_predict_gives_the_record(log):
    record = predicted(log, "--user", "u")
    assert names(record) == ["a", "c", "b"]
    assert (record["events_seen"], record["trigger"]) == (5, "request")
    assert record["timestamp"] == "2024-01-01T00:40:00Z"


@pytest.mark.parametrize(
    "at",
    [
        [str(START + 1200)],
        ["2024-01-01T00:25:00Z"],
        ["2024-01-01 01:25", "--timezone", "Europe/Berlin"],
    ],
)
def test_predict_learns_nothing_after_its_time(log, at):
    assert names(predicted(log, "--user", "u", "--at", *at)) == ["a", "b"]


def test_predict_with_candidates_and_a_length(log):
    assert names(predicted(log, "--user", "u", "--candidates", '"n,ew",b,a')) == ["a", "b", "n,ew"]
    assert names(predicted(log, "--user", "u", "--k", "1", "--at", "2100-01-01T00:00:00Z")) == ["a"]


def test_predict_takes_the_domain_of_the_last_event(tmp_path):
    log = write(tmp_path / "log.jsonl", uses("a") + uses("ss", domain="site"))
    assert names(predicted(log, "--user", "u")) == ["s"]
    assert names(predicted(log, "--user", "u", "--domain", "app")) == ["a"]


def test_predict_for_an_unknown_user_is_empty_and_says_why(log):
    result = nextpick("predict", log, "--user", "7")
    assert "(no items)" in result.stdout
    assert "no event for this user" in result.stderr


@pytest.mark.parametrize("flag", [["--at", "noon"], ["--at", "5"], ["--latitude", "91"]])
def test_predict_names_a_bad_flag(log, flag):
    with pytest.raises(NextpickError, match=flag[0]):
        nextpick("predict", log, "--user", "u", *flag)
