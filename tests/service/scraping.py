"""Reading /metrics, and a model that gives every metric a value."""

from dataclasses import dataclass

from prometheus_client.parser import text_string_to_metric_families

from tests.models.examples import sales, table
from tests.service.harness import until

FORECAST = "/v1/models/{name}/forecast"
MONTHS = table(sales(102))


@dataclass
class Scrape:
    samples: list

    @classmethod
    def of(cls, response):
        families = text_string_to_metric_families(response.raise_for_status().text)
        return cls([sample for family in families for sample in family.samples])

    def find(self, name, **labels):
        named = (one for one in self.samples if one.name == f"posterity_{name}")
        return [one for one in named if labels.items() <= one.labels.items()]

    def value(self, name, **labels):
        (found,) = self.find(name, **labels)
        return found.value

    def requests(self, **labels):
        return sum(one.value for one in self.find("http_requests_total", **labels))


def scrape(service, holding="model_held", **labels):
    """The first scrape that has such a sample. On a busy machine, the store may be late for one."""
    return until(
        lambda: (got := Scrape.of(service.http.get("/metrics"))).find(holding, **labels) and got
    )


def refit_monthly(service, name, months):
    spec = {"name": name, "data": {}, "schedule": {"cron": "0 0 29 2 *"}}
    service.http.put(f"/v1/models/{name}", json=spec).raise_for_status()
    content = MONTHS[:months].to_csv(index=False)
    service.http.put(f"/v1/models/{name}/data", content=content).raise_for_status()
    assert service.refit(name)["status"] == "promoted"
