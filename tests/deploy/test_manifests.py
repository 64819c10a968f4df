"""What can be checked of the container files without a Docker engine or a cluster."""

import json
import os
import re
import subprocess
import sys

import kubernetes_validate
import pytest
import yaml

from tests.rig import ROOT

DEPLOY = ROOT / "deploy"
MANIFESTS = list(yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text()))


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda manifest: manifest["kind"])
def test_manifests_follow_the_kubernetes_schema(manifest):
    assert kubernetes_validate.validate(manifest, "1.33", strict=True)


def test_compose_opens_ports_on_loopback_only_and_has_no_password():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert ports and all(port.startswith("127.0.0.1:") for port in ports)
    assert ":?" in services["grafana"]["environment"]["GF_SECURITY_ADMIN_PASSWORD"]


def test_each_compose_worker_has_a_named_volume_and_a_fixed_target():
    compose = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
    workers = {name: s for name, s in compose["services"].items() if name.startswith("worker")}
    assert workers and workers.keys() <= compose["volumes"].keys()
    assert all(service["volumes"] == [f"{name}:/data"] for name, service in workers.items())
    assert "\nVOLUME" not in (DEPLOY / "Dockerfile").read_text()
    (job,) = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    assert job["static_configs"] == [{"targets": [f"{name}:9464" for name in workers]}]


def test_the_api_service_leads_to_the_workers_port_and_the_token_is_a_secret():
    named = {(each["kind"], each["metadata"]["name"]): each for each in MANIFESTS}
    (worker,) = named["StatefulSet", "nextpick"]["spec"]["template"]["spec"]["containers"]
    port = int(named["ConfigMap", "nextpick"]["data"]["NEXTPICK_API_PORT"])
    assert named["Service", "nextpick-api"]["spec"]["ports"] == [{"name": "api", "port": port}]
    assert {"name": "api", "containerPort": port} in worker["ports"]
    sources = {variable["name"]: set(variable["valueFrom"]) for variable in worker["env"]}
    assert sources["NEXTPICK_API_TOKEN"] == {"secretKeyRef"}


def test_every_variable_is_a_setting():
    text = "".join(
        (DEPLOY / f).read_text() for f in ("Dockerfile", "compose.yaml", "kubernetes.yaml")
    )
    manual = (ROOT / "docs" / "settings.md").read_text()
    for name in set(re.findall(r"NEXTPICK_([A-Z_]+)", text)):
        assert f"`--{name.lower().replace('_', '-')}`" in manual


def test_the_health_check_tells_a_live_worker_from_none(rig):
    dockerfile = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
    _, *arguments = json.loads(re.search(r"HEALTHCHECK .* CMD (.*)", dockerfile)[1])
    worker = rig.worker("--model=mru").ready()

    def status():
        env = os.environ | {"NEXTPICK_HTTP_PORT": str(worker.port)}
        return subprocess.run([sys.executable, *arguments], env=env, capture_output=True).returncode

    assert status() == 0
    worker.stop()
    assert status() == 1
