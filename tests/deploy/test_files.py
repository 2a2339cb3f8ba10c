"""Docker, Kubernetes and Grafana do not run in the tests, but their files must agree."""

import re
import tomllib
from importlib.metadata import version
from urllib.parse import urlsplit

import pytest
import yaml

from posterity_service.metrics.collector import MODEL_GAUGES
from posterity_service.settings import Settings
from tests.deploy.files import (
    ALERTS,
    COMPOSE,
    DASHBOARD,
    DEPLOY,
    DOCKERFILE,
    IMAGE_COMMAND,
    PANELS,
    ROOT,
    SERVICES,
    read,
)

RAY_SERVICE = read("rayservice.yaml")["spec"]
CLUSTER = RAY_SERVICE["rayClusterConfig"]
CONTAINERS = [
    group["template"]["spec"]["containers"][0]
    for group in (CLUSTER["headGroupSpec"], *CLUSTER["workerGroupSpecs"])
]


def address(service):
    """Where the other containers reach it."""
    (published,) = SERVICES[service]["ports"]
    return f"{service}:{published.rpartition(':')[2]}"


def mounted(service, path):
    """The file in deploy/ that a container sees at `path`."""
    mounts = [volume.split(":")[:2] for volume in SERVICES[service]["volumes"]]
    ((source, target),) = (mount for mount in mounts if path.startswith(mount[1]))
    return DEPLOY / source / path.removeprefix(target).lstrip("/")


def test_the_image_is_built_from_all_that_the_wheel_needs_and_runs_as_a_user():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {*packages, project["project"]["readme"], "pyproject.toml", "deploy/requirements.txt"}
    assert set(re.findall("^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)) == needed
    (extras,) = re.findall(r"whl\)\[(.*?)]", DOCKERFILE)
    pins = (DEPLOY / "requirements.txt").read_text()
    for extra in extras.split(","):
        for requirement in project["project"]["optional-dependencies"][extra]:
            assert f"\n{re.match(r'[\w-]+', requirement)[0]}==" in pins
    user = CLUSTER["headGroupSpec"]["template"]["spec"]["securityContext"]["runAsUser"]
    assert user and f"\nUSER {user}\n" in DOCKERFILE


def test_ports_are_published_on_loopback_and_no_secret_has_a_default():
    for service in SERVICES.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        for name, value in service.get("environment", {}).items():
            if name.endswith(("TOKEN", "PASSWORD")):
                assert re.fullmatch(r"\$\{\w+:\?.+}", value), name


def test_the_containers_find_each_other():
    mlflow, postgres = (SERVICES[name]["environment"] for name in ("mlflow", "postgres"))
    store = urlsplit(SERVICES["posterity"]["environment"]["MLFLOW_TRACKING_URI"]).netloc
    assert store == address("mlflow") and store in mlflow["MLFLOW_SERVER_ALLOWED_HOSTS"].split(",")
    assert f"--port={store.partition(':')[2]}" in SERVICES["mlflow"]["command"]
    database = urlsplit(mlflow["MLFLOW_BACKEND_STORE_URI"])
    assert (database.hostname, database.username, database.path[1:], mlflow["PGPASSWORD"]) == (
        "postgres",
        *(postgres[f"POSTGRES_{key}"] for key in ("USER", "DB", "PASSWORD")),
    )

    path = SERVICES["prometheus"]["command"][0].removeprefix("--config.file=")
    (job,) = read(mounted("prometheus", path))["scrape_configs"]
    assert job["static_configs"] == [{"targets": [address("posterity")]}]
    assert address("posterity") == f"posterity:{IMAGE_COMMAND[-1]}"
    (secret,) = SERVICES["prometheus"]["secrets"]
    assert job["authorization"]["credentials_file"] == f"/run/secrets/{secret}"
    assert COMPOSE["secrets"][secret] == {"environment": "POSTERITY_READ_TOKEN"}


def test_grafana_is_given_the_dashboard_and_its_data_source():
    provisioning = mounted("grafana", "/etc/grafana/provisioning")
    (source,) = read(provisioning / "datasources/prometheus.yml")["datasources"]
    assert source["url"] == f"http://{address('prometheus')}"
    for user in (*PANELS, *DASHBOARD["templating"]["list"]):
        assert user["datasource"] == {"type": source["type"], "uid": source["uid"]}
    (provider,) = read(provisioning / "dashboards/posterity.yml")["providers"]
    home = SERVICES["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert list(mounted("grafana", provider["options"]["path"]).iterdir()) == [
        mounted("grafana", home)
    ]


def test_every_variable_for_posterity_is_one_of_its_settings():
    settings = {
        field.validation_alias or f"POSTERITY_{name.upper()}"
        for name, field in Settings.model_fields.items()
    }
    for names in (
        set(SERVICES["posterity"]["environment"]),
        *({variable["name"] for variable in container["env"]} for container in CONTAINERS),
    ):
        assert {"POSTERITY_TOKEN", "MLFLOW_TRACKING_URI"} <= names
        assert names - {"RAY_USAGE_STATS_ENABLED", "RAY_worker_niceness"} <= settings


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Ray's, about itself.
def test_ray_accepts_the_serve_config_and_builds_its_application():
    # Not at the top, where Ray would read its settings before Posterity has made them.
    from ray import serve
    from ray._common.utils import import_attr
    from ray.serve.schema import ServeDeploySchema

    config = ServeDeploySchema.model_validate(yaml.safe_load(RAY_SERVICE["serveConfigV2"]))
    (application,) = config.applications
    assert isinstance(import_attr(application.import_path)({}), serve.Application)
    assert f"\nray=={CLUSTER['rayVersion']}\n" in (DEPLOY / "requirements.txt").read_text()
    for container in CONTAINERS:
        assert container["image"] == f"posterity:{version('posterity')}"
        assert {"name": "serve", "containerPort": config.http_options.port} in container["ports"]


def test_every_alert_is_tested_and_the_manual_lists_it_and_every_gauge():
    tests = read("prometheus/alerts.test.yml")["tests"]
    cases = [case for test in tests for case in test["alert_rule_test"]]
    names = {rule["alert"] for rule in ALERTS}
    assert {case["alertname"] for case in cases if case.get("exp_alerts")} == names
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/monitoring.md").read_text()))
    assert names | set(MODEL_GAUGES) <= listed
