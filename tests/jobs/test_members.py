"""The members table, as a file and as an upload."""

import pytest

from posterity_jobs.history import History
from posterity_models import InputError, Spec
from tests.jobs import shops


def spec(name, **data):
    return Spec.model_validate(shops.spec(name, **data))


def test_the_two_tables_may_be_uploaded_in_either_order(catalog):
    table, stores = shops.csv(shops.table()), shops.csv(shops.STORES)
    catalog.put_spec(spec("table-first"))
    assert "no column 'region'" in catalog.put_table("table-first", table).notes[-1]
    described = catalog.put_members("table-first", stores)

    catalog.put_spec(spec("members-first"))
    assert catalog.put_members("members-first", stores) is None
    assert catalog.put_table("members-first", table) == described


def test_a_bad_members_table_changes_nothing_and_a_new_spec_keeps_the_good_one(catalog):
    catalog.put_spec(spec("kept"))
    catalog.put_members("kept", shops.csv(shops.STORES))
    catalog.put_table("kept", shops.csv(shops.table()))
    before = catalog.fittable("kept")
    with pytest.raises(InputError, match="Neither table has a column 'area'"):
        catalog.put_members("kept", shops.csv(shops.STORES.drop(columns="AREA")))
    catalog.put_spec(spec("kept"))
    assert catalog.fittable("kept") == before
    catalog.put_spec(spec("kept"), drop_data=True)
    assert catalog.members(catalog.registry.definition("kept")) is None


def test_a_members_file_must_be_in_an_allowed_folder(catalog, tmp_path):
    (tmp_path / "open/sales.csv").write_bytes(shops.csv(shops.table()))
    for folder in (tmp_path, tmp_path / "open"):
        (folder / "stores.csv").write_bytes(shops.csv(shops.STORES))
    with pytest.raises(InputError, match=r"data\.members: it is outside"):
        catalog.put_spec(spec("filed", source="sales.csv", members="../stores.csv"))
    catalog.put_spec(spec("filed", source="sales.csv", members="stores.csv"))
    assert len(catalog.members(catalog.fittable("filed"))) == shops.COUNT

    catalog.put_members("filed", shops.csv(shops.STORES[:5]))
    assert len(catalog.members(catalog.fittable("filed"))) == 5


def test_the_reasons_of_thousands_of_members_are_cut_between_lines(registry):
    history, reasons = History(registry), [f"shop={n}: R-hat is 2" for n in range(5000)]
    refit = history.open("shops").model_copy(update={"status": "rejected", "reasons": reasons})
    history.close(refit)
    *kept, last = history.get(refit.id).reasons
    assert kept == reasons[: len(kept)] != []
    assert "5,000" in last
