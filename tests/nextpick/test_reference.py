import json
import re

import jsonschema
import msgspec
import pytest

from nextpick import reference
from nextpick.models.config import ModelConfig
from nextpick.models.user.profile import Profile
from nextpick.schemas.events import Event
from tests.rig import ROOT, T0, call, usage


def test_generated_files_are_up_to_date():
    for path, content in reference.files().items():
        assert path.read_text() == content, "run `make generate`"


def test_the_json_schemas_describe_real_records():
    def check(name, record):
        jsonschema.validate(record, json.loads((ROOT / f"schemas/json/{name}.json").read_text()))

    profile, event = Profile("u", ModelConfig()), Event("u", "app", float(T0), item="a")
    profile.learn(event)
    check("prediction", msgspec.to_builtins(profile.predict_ahead(event, "t:0:0")))
    check("usage", usage("u", 0, "a", unknown=1))
    with pytest.raises(jsonschema.ValidationError):
        check("call", call("u", 0, "c", direction="sideways"))


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
