import ast
import json
import re

import jsonschema
import msgspec
import pytest

from models.lineup import Lineup
from models.profile import Profile
from nextpick import reference
from schemas.events import Event
from tests.rig import ROOT, T0, call, usage

LAYERS = ["schemas", "models", "deploy", "streams", "nextpick"]


def test_generated_files_are_up_to_date():
    for path, content in reference.files().items():
        assert path.read_text() == content, "run `make generate`"


def test_the_json_schemas_describe_real_records():
    def check(name, record):
        jsonschema.validate(record, json.loads((ROOT / f"schemas/json/{name}.json").read_text()))

    profile, event = Profile("u", Lineup()), Event("u", "app", float(T0), item="a")
    profile.learn(event)
    check("prediction", msgspec.to_builtins(profile.follow(event, "t:0:0")))
    check("usage", usage("u", 0, "a", unknown=1))
    with pytest.raises(jsonschema.ValidationError):
        check("call", call("u", 0, "c", direction="sideways"))


@pytest.mark.parametrize("package", LAYERS)
def test_imports_run_downward(package):
    banned = set(LAYERS[LAYERS.index(package) + 1 :])
    if package in ("schemas", "models"):
        banned |= {"faust", "kafka", "aiokafka"}
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None) or node.names[0].name
                assert module.split(".")[0] not in banned, path


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
