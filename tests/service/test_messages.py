import pytest

from posterity_models import InputError, Spec
from posterity_service.messages import validating


def message(text):
    with pytest.raises(InputError) as refusal, validating("The spec"):
        Spec.from_yaml(text)
    return str(refusal.value)


@pytest.mark.parametrize(
    ("model", "field"),
    [
        ("floor: low", "model.floor"),
        ("transform: cube", "model.transform"),
        ("seasons: [week, fortnight]", "model.seasons[1]"),
        ("seasons: [week, week]", "model.seasons"),
        ("regressors: {price: {efect: varying}}", "model.regressors.price.efect"),
    ],
)
def test_a_field_is_named_once_whatever_its_type_allows(model, field):
    text = message(f"name: a\ndata: {{}}\nmodel: {{{model}}}")
    assert text.startswith(f"{field}: ")
    assert text.count("model.") == 1


def test_every_wrong_field_is_named():
    assert message("nme: a\ndata: {}") == "name: is required. nme: unknown key; check its spelling."


def test_a_spec_that_is_no_mapping_is_named_as_a_whole():
    assert message("just words") == "The spec: should be a mapping of keys to values."
