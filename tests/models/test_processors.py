"""What the guarantee says of workers on different kinds of processor."""

import os
import subprocess
import sys
from itertools import islice

import pytest
from numpy._core._multiarray_umath import __cpu_dispatch__

from nextpick.models.config import ModelConfig
from nextpick.models.settings import Serving
from nextpick.models.user import export, snapshot
from nextpick.models.user.profile import Profile
from nextpick.schemas import synthetic

EVENTS = list(islice(synthetic.events(1), 600))


def config(model):
    return ModelConfig(Serving(model=(model,)))


def learned(model):
    profile = Profile("user0", config(model))
    for event in EVENTS:
        profile.learn(event)
    return profile


def test_a_plainer_processor_gives_the_same_journal_and_lists_within_rounding():
    """MODEL=habit takes minutes, to compile that model for the other processor."""
    model = os.environ.get("MODEL", "rfp")
    plain = {"NPY_DISABLE_CPU_FEATURES": " ".join(__cpu_dispatch__), "NUMBA_CPU_NAME": "generic"}
    stored = subprocess.check_output([sys.executable, __file__, model], env=os.environ | plain)
    here, there = learned(model), snapshot.load("user0", config(model), stored)
    assert list(export.lines(there)) == list(export.lines(here))
    ours, theirs = (each.predict_ahead(EVENTS[-1], "").items for each in (here, there))
    assert [entry.item for entry in theirs] == [entry.item for entry in ours]
    assert [e.probability for e in theirs] == pytest.approx([e.probability for e in ours], abs=1e-3)


if __name__ == "__main__":
    sys.stdout.buffer.write(snapshot.dump(learned(sys.argv[1])))
