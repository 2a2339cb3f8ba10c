"""The files in deploy/, parsed."""

import json
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def read(name):
    return yaml.safe_load((DEPLOY / name).read_text())


DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
IMAGE_COMMAND = json.loads(DOCKERFILE.rpartition("\nCMD ")[2])
COMPOSE = read("compose.yaml")
SERVICES = COMPOSE["services"]
ALERTS = [rule for group in read("prometheus/alerts.yml")["groups"] for rule in group["rules"]]
DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/posterity.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
