"""The rules, and every dashboard query, on a real Prometheus that scrapes real workers."""

import json
import math
import os
import re
import shutil
import subprocess
import time
import urllib.parse
import urllib.request
from contextlib import suppress
from itertools import count

import pytest
import yaml

from nextpick.deploy.broker import free_port
from nextpick.deploy.grafana import build
from tests.chaos.load import Load
from tests.rig import ROOT, until, usage
from tests.sources import topics

RULES = ROOT / "deploy" / "prometheus"
TOKEN = "a-token-for-this-test-only"
VARIABLES = {"$domain": ".*", "$window": "1m", "$__rate_interval": "1m", "$n": "6"}


@pytest.fixture
def needs_prometheus():
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        (pytest.fail if os.environ.get("NEXTPICK_TEST_ALL") else pytest.skip)("needs Prometheus")


def test_the_dashboards_are_up_to_date():
    for path, content in build.files().items():
        assert path.read_text() == content, "run `make generate`"


@pytest.mark.parametrize("check", ["check config prometheus.yml", "test rules rules_test.yml"])
def test_promtool(needs_prometheus, check):
    run = subprocess.run(["promtool", *check.split()], cwd=RULES, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_every_alert_waits_and_has_a_remedy():
    alerts = yaml.safe_load((RULES / "rules.yml").read_text())["groups"][1]["rules"]
    manual = (ROOT / "docs" / "operations.md").read_text()
    assert all(a["for"] and a["annotations"]["remedy"] and a["alert"] in manual for a in alerts)


def query(port, expression):
    url = f"http://127.0.0.1:{port}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
    with suppress(OSError), urllib.request.urlopen(url, timeout=5) as reply:
        return [float(series["value"][1]) for series in json.load(reply)["data"]["result"]]
    return []


def test_every_query_returns_sensible_data(needs_prometheus, rig, tmp_path):
    source, ports = topics.create(rig, "source"), [free_port(), free_port()]
    fields = 'fields = { user = "user", timestamp = "timestamp", item = "item" }'
    flags = [topics.flag(rig, f'[[source]]\ntopic = "{source}"\n{fields}'), f"--api-token={TOKEN}"]
    flags += ["--shadow=mfu", "--shadow-share=0.5", "--variant=v2=habit,adaptation=2"]
    flags += ["--rollout=v2", "--rollout-share=0.5"]
    workers = [rig.worker(*flags, f"--api-port={api}") for api in ports]
    until(lambda: all(worker.ready().metric("partitions") == 2 for worker in workers))
    config = yaml.safe_load((RULES / "prometheus.yml").read_text())
    (job,) = config["scrape_configs"]
    job["static_configs"] = [{"targets": [f"127.0.0.1:{worker.port}" for worker in workers]}]
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(RULES / "rules.yml")]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    port, load = free_port(), Load(rig, seed=1, users=30, rate=600)
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=series"]
    command += [f"--web.listen-address=127.0.0.1:{port}"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as prometheus:
        load.start()
        try:
            enough = 'sum(increase(nextpick_selections_total{cohort="established"}[1m])) > 6000'
            for second in count():
                pick_among_candidates(ports[0], second)
                topics.scatter(rig, source, [json.dumps(usage("other", second, "a")).encode()])
                if query(port, enough) and query(port, "rate(nextpick_source_records_total[1m])"):
                    break
                assert second < 600
                time.sleep(0.2)
            results = check_panels(port)
            check_rules(port)
        finally:
            load.finish()
            prometheus.terminate()
    assert sum(results["Partitions"]) == rig.partitions
    assert all(0.3 < value < 0.9 for value in results["MRR"])
    assert max(results["MRR gained over mru"]) > 0.05
    assert len(results["MRR of each served variant"]) == 2 * len(results["MRR"])
    assert results["MRR among candidates"] == [pytest.approx(1)]


def pick_among_candidates(port, second):
    command = {"user": "picky", "command": "predict", "candidates": ["a"]}
    for path, body in (("predict", command), ("events", usage("picky", second, "a"))):
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        url = f"http://127.0.0.1:{port}/v1/{path}"
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        urllib.request.urlopen(request, timeout=20).close()


def check_panels(port):
    results = {}
    for path in build.files():
        for panel in json.loads(path.read_text())["panels"]:
            for target in panel.get("targets", ()):
                expression = re.sub(r"\$\w+", lambda found: VARIABLES[found[0]], target["expr"])
                values = results[panel["title"]] = query(port, expression)
                unit = panel["fieldConfig"]["defaults"]["unit"]
                low, high = {"percentunit": (0, 1.01), "none": (-1, 1.01)}.get(unit, (0, math.inf))
                assert values and all(low <= v < high for v in values), (panel["title"], values)
    return results


def check_rules(port):
    names = set(re.findall(r"[\w:]*nextpick_[\w:]+", (RULES / "rules.yml").read_text()))
    assert [name for name in names if not query(port, name)] == []
