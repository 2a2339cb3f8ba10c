"""Factors and attributes, from the table itself, from a members table and from a request."""

from typing import Any

import pandas as pd
import pytest

from posterity_models import InputError, Spec
from posterity_models.tables import Panel, Traits, read_members, read_panel, read_table, select

SALES = """store,brand,ds,y,region,area
1,a,1,5,007,2.5
1,a,2,6,,2.5
1,b,1,7,007,2.5
2,a,1,8,010,
3,a,1,9,010,4
9,a,1,,099,1
"""
STORES = "Stores of 2024\n\nSTORE;Urban;INCOME\n1;yes;10,5\n2;no;\n4;no;none given\n"


def spec_of(**model: Any) -> Spec:
    data = {"series": ["store", "brand"]}
    return Spec.model_validate({"name": "t", "data": data, "model": model})


def read(sales: str = SALES, stores: str | None = None, **model: Any) -> Panel:
    spec = spec_of(**model)
    members = None if stores is None else read_members(stores.encode(), spec)
    return read_panel(read_table(sales.encode(), spec.data, spec.model.factors), spec, members)


def test_traits_come_from_the_table_as_typed() -> None:
    panel = read(groups=["region:brand"], attributes=["area"])
    assert panel.schema.factors == ("store", "brand", "region")
    assert panel.traits[0] == Traits(
        factors={"store": "1", "brand": "a", "region": "007"}, attributes={"area": 2.5}
    )
    assert [traits.attributes.get("area") for traits in panel.traits] == [2.5, 2.5, None, 4]
    assert "'area' is unknown for 1 series: '2/a'." in panel.notes


def test_a_members_table_is_joined_on_the_keys_that_it_has() -> None:
    stores = STORES.replace("none given", "3,5")
    panel = read(stores=stores, groups=["urban"], attributes=["income"])
    assert [traits.factors.get("urban") for traits in panel.traits] == ["yes", "yes", "no", None]
    assert [traits.attributes for traits in panel.traits] == [{"income": 10.5}] * 2 + [{}] * 2
    assert "'urban' is unknown for 1 series: '3/a'." in panel.notes


def test_only_traits_in_use_change_the_digest() -> None:
    def digest(stores: str) -> str:
        return read(stores=stores, attributes=["income"]).digest()

    assert digest(STORES) == digest(STORES.replace("yes", "no"))
    assert digest(STORES) != digest(STORES.replace("10,5", "10,6"))


def test_a_wide_table_takes_traits_from_an_indexed_frame() -> None:
    data, model = {"layout": "wide", "series": "shop"}, {"groups": ["city"]}
    spec = Spec.model_validate({"name": "t", "data": data, "model": model})
    members = pd.DataFrame({"city": ["Oulu", "Pori"]}, pd.Index(["b", "a"], name="shop"))
    panel = read_panel(pd.DataFrame({"ds": [1, 2], "a": [1, 2], "b": [3, 4]}), spec, members)
    assert [traits.factors["city"] for traits in panel.traits] == ["Pori", "Oulu"]


@pytest.mark.parametrize(
    ("sales", "stores", "attribute", "message"),
    [
        (SALES + "1,a,3,5,007,3\n", None, "area", "'2.5' in row 2 and '3' in row 8"),
        (SALES, None, "income", r"no column 'income' \(model.attributes\)"),
        (SALES, None, "y", "time or the target"),
        (SALES, STORES, "wealth", "Neither table has a column 'wealth'"),
        (SALES, STORES + "1;yes;11,5\n", "income", "Members table: .* row 4 and .* row 7"),
        (SALES, STORES + "3;yes;high\n", "income", "Members table: .* row 7: 'high' is not a"),
        (SALES, "shop,income\n1,2\n", "income", "none of the key columns"),
        (SALES, "store,income\n01,2\n", "income", "No row .* '01', and the series are '1'"),
        (SALES, "store,income\n1,\n", "income", "No series has a value of 'income'"),
        (SALES, "", "income", "Members table: The file is empty"),
    ],
)
def test_refusals(sales: str, stores: str | None, attribute: str, message: str) -> None:
    with pytest.raises(InputError, match=message):
        read(sales, stores, attributes=[attribute])


def test_a_request_names_a_new_member() -> None:
    schema = read(groups=["region"], attributes=["area"]).schema
    key, traits = schema.member({"Store": 7.0, "brand": "a", "region": None, "area": "3"}, "here")
    assert key == ("7", "a")
    assert traits == Traits(factors={"store": "7", "brand": "a"}, attributes={"area": 3})
    assert schema.traits({"region": 5, "area": None}, "here") == Traits(factors={"region": "5"})
    for record, message in (
        ({"store": 7}, "here lacks 'brand'"),
        ({"store": 7, "brand": "a", "are": 1}, "here has the field 'are'"),
        ({"store": 7, "brand": "a", "area": "big"}, "here: 'big' is not a number"),
    ):
        with pytest.raises(InputError, match=message):
            schema.member(record, "here")


def test_rows_may_carry_traits() -> None:
    model = {"groups": ["region"], "attributes": ["area"]}
    row = {"store": "1", "brand": "a", "ds": "3", "y": 4.0}
    carrying = row | {"Region": "x", "area": "y"}
    assert read(SALES, None, **model).schema.rows([carrying], "history")["1", "a"].target == [4]
    assert select(pd.DataFrame([carrying]), spec_of(**model)) == [row]
