"""The manual's examples work as written."""

import re
from pathlib import Path

import pytest

from posterity_models import Spec

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(
    ("page", "name"),
    [
        ("docs/refits.md", "sales"),
        ("docs/spec.md", "bikes"),
        ("docs/fleets.md", "juice"),
        ("docs/var.md", "macro"),
    ],
)
def test_the_specs_are_valid(page, name):
    assert [Spec.from_yaml(text).name for text in blocks(page, "yaml")] == [name]


def test_the_python_example_forecasts(capsys):
    (example,) = blocks("docs/spec.md", "python")
    exec(example, {})
    assert "2024-06-01" in capsys.readouterr().out


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
