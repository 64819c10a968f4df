"""Files written in a released format. Never regenerate them: every later release must open them.

format1.json is one partition's changelog, in base64, with what its user must be offered. The user
is synthetic, ran all ten models, hid an app, and has events in the tail.
"""

import base64
import json
from pathlib import Path

import pytest

from nextpick.models.config import ModelConfig
from nextpick.models.settings import Serving, Tuning
from nextpick.schemas.events import Request
from nextpick.streams.monitoring.accuracy import Scoreboard
from nextpick.streams.monitoring.metrics import Metrics
from nextpick.streams.state.position import POSITION, Position
from nextpick.streams.state.users import Users

HERE = Path(__file__).parent
FIXTURE = json.loads((HERE / "format1.json").read_text())
TABLE = {base64.b64decode(key): base64.b64decode(value) for key, value in FIXTURE["table"].items()}


def test_the_position_opens():
    assert Position.decode(TABLE[POSITION]).offsets == FIXTURE["offsets"]


@pytest.mark.parametrize("model", FIXTURE["lists"])
def test_each_model_opens_whole(model):
    config = ModelConfig(Serving((model,)), Tuning(prior=(str(HERE / "format1.prior"),)))
    user = Users(TABLE, config, 1, Metrics(Scoreboard(7, ()))).get("user0")
    assert user.head.tail
    for domain, expected in FIXTURE["lists"][model].items():
        reply = user.profile.reply(Request("user0", domain, FIXTURE["time"]), "")
        assert reply.events_seen == FIXTURE["events_seen"][domain]
        scores = {entry.item: entry.score for entry in reply.items}
        assert scores == pytest.approx(expected, abs=1e-3)
