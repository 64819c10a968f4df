"""A model of the user's own, named package.module:Class."""

import json
import sys

import pytest
from click.testing import CliRunner

import nextpick
from nextpick.cli import cli
from nextpick.models import registry
from nextpick.models.config import ModelConfig
from nextpick.models.settings import Serving, Shadowing, Tuning
from nextpick.models.user import snapshot
from nextpick.models.user.profile import Profile
from nextpick.schemas.events import Event, Request

SOURCE = """
import nextpick

class Sign(nextpick.Parameters, frozen=True):
    sign: float = 1.0

class Counted(nextpick.Predictor):
    parameters = Sign

    def rank(self, context, moment, limit):
        score = lambda slot: self.params.sign * self.items.counts[slot]
        slots = sorted(self.items.recent, key=score, reverse=True)[:limit]
        return nextpick.Ranking(slots, list(map(score, slots)))

    def learn(self, slot, kind, duration, context): pass
    def drop(self, slot): pass
    def save(self): return b""
    def load(self, state): pass

class Half(nextpick.Predictor):
    def rank(self, context, moment, limit): pass
"""
NAME = "acme.ranking:Counted"
ROWS = [("u", 1_704_067_200 + 600 * n, item) for n, item in enumerate("aaabac")]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "acme").mkdir()
    (tmp_path / "acme" / "ranking.py").write_text(SOURCE)
    (tmp_path / "acme" / "broken.py").write_text("1 / 0")
    rows = [("user", "timestamp", "item"), *ROWS]
    (tmp_path / "log.csv").write_text("".join("{},{},{}\n".format(*row) for row in rows))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(registry, "_classes", {})
    yield
    for module in ("acme", "acme.ranking"):
        sys.modules.pop(module, None)


def run(*arguments):
    return json.loads(CliRunner().invoke(cli, arguments, catch_exceptions=False).stdout)


def test_it_is_scored_tuned_and_swept():
    flags = ["--models", f"mfu,{NAME}", "--sweep", f"{NAME}.sign=-0.5,1.5", "--json"]
    result = run("evaluate", "log.csv", *flags)
    swept = result["sweeps"][f"{NAME}.sign"]
    assert result["models"][NAME]["mrr"] == result["models"]["mfu"]["mrr"] == swept["1.5"]["mrr"]
    tuned = run("evaluate", "log.csv", *flags, "--param", f"{NAME}.sign=-0.5")
    assert tuned["models"][NAME]["mrr"] == swept["-0.5"]["mrr"] < swept["1.5"]["mrr"]


def test_it_is_served_in_a_domain():
    flags = ["--model", f"app={NAME}", "--param", f"{NAME}.sign=-1", "--json"]
    reply = run("predict", "log.csv", "--user", "u", *flags)
    assert (reply["model"], [entry["item"] for entry in reply["items"]]) == (NAME, list("cba"))


def test_a_user_stored_with_it_as_a_shadow_opens_without_it():
    config = ModelConfig(Serving(("mfu",)), Tuning(), Shadowing((NAME,), 1.0))
    profile = Profile("u", config)
    for user, time, item in ROWS:
        profile.learn(Event(user, "app", time, item=item))
    assert NAME in profile.domains["app"].predictors
    opened = snapshot.load("u", ModelConfig(Serving(("mfu",))), snapshot.dump(profile))
    assert opened.reply(Request("u", "app", time), "").items[0].item == "a"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("acme.ranking.Counted", "name your own as package.module:Class"),
        ("acme.absent:Counted", "No module named 'acme.absent'"),
        ("acme.ranking:Absent", "has no attribute 'Absent'"),
        ("acme.broken:Counted", "ZeroDivisionError"),
        ("acme/ranking.py:Counted", "It must be package.module:Class"),
        ("acme.ranking:Sign", "subclass of nextpick.Predictor"),
        ("acme.ranking:Half", "define drop, learn, load, save"),
    ],
)
def test_a_wrong_name_gets_one_line(name, message):
    with pytest.raises(nextpick.NextpickError, match=message):
        run("evaluate", "log.csv", "--models", name)
