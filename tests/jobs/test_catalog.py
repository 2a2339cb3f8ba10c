import pytest

from posterity_jobs.catalog import Catalog
from posterity_jobs.registry import Registry
from posterity_jobs.store import Store
from posterity_models import InputError, NotFoundError, Spec
from posterity_models.tables import read_panel, write_table
from tests.jobs import sales


def spec(name, **data):
    return Spec.model_validate(sales.spec(name, **data))


def names(catalog):
    return [model.name for model in catalog.registry.models()]


def test_a_source_is_read_inside_an_allowed_folder(catalog, tmp_path):
    (tmp_path / "open/sales.csv").write_bytes(sales.csv())
    catalog.put_spec(spec("inside", source="sales.csv"))
    definition = catalog.fittable("inside")
    assert definition.spec.data.source == str(tmp_path / "open/sales.csv")
    assert len(catalog.table(definition)) == sales.LAST_WEEK


@pytest.mark.parametrize("source", ["../sales.csv", "link.csv", "../open-too/sales.csv", "../gone"])
def test_a_source_elsewhere_is_refused_whether_or_not_it_exists(catalog, tmp_path, source):
    (tmp_path / "open-too").mkdir()
    for folder in (tmp_path, tmp_path / "open-too"):
        (folder / "sales.csv").write_bytes(sales.csv())
    (tmp_path / "open/link.csv").symlink_to(tmp_path / "sales.csv")
    with pytest.raises(InputError, match="POSTERITY_ALLOWED_SOURCES"):
        catalog.put_spec(spec("outside", source=source))
    assert "outside" not in names(catalog)


def test_permission_is_asked_again_at_each_read_unless_the_operator_named_it(catalog, tmp_path):
    source = tmp_path / "open/sales.csv"
    source.write_bytes(sales.csv())
    catalog.put_spec(spec("callers", source=str(source)))
    catalog.put_spec(spec("operators", source=str(source)), trusted=True)
    closed = Catalog(catalog.registry)
    with pytest.raises(InputError, match="POSTERITY_ALLOWED_SOURCES"):
        closed.table(closed.fittable("callers"))
    assert len(closed.table(closed.fittable("operators"))) == sales.LAST_WEEK


def test_a_url_is_refused_without_repeating_its_password(catalog):
    with pytest.raises(InputError, match=r"data\.source") as refusal:
        catalog.put_spec(spec("url", source="http://me:hunter2@127.0.0.1/sales.csv"), trusted=True)
    assert "hunter2" not in str(refusal.value)


def test_spec_and_table_can_change_together(catalog):
    catalog.put_spec(spec("renamed"))
    catalog.put_table("renamed", sales.csv())
    before = catalog.fittable("renamed")
    with pytest.raises(InputError, match=r"sold[\s\S]*drop_data"):
        catalog.put_spec(spec("renamed", target="sold"))
    assert catalog.fittable("renamed") == before

    catalog.put_spec(spec("renamed", target="sold"), drop_data=True)
    with pytest.raises(InputError, match="has no data"):
        catalog.fittable("renamed")
    catalog.put_table("renamed", sales.csv().replace(b"units", b"sold"))
    assert "sold" in catalog.table(catalog.fittable("renamed"))


def test_a_spec_longer_than_a_tag_is_kept_whole(catalog):
    long = spec("long", where={"store": [f"store number {n}" for n in range(10_000)]})
    catalog.put_spec(long)
    assert catalog.registry.definition("long").spec == long


def test_models_of_other_programs_are_left_alone(catalog):
    catalog.registry.store.client.create_registered_model("theirs")
    assert "theirs" not in names(catalog)
    with pytest.raises(InputError, match="another program"):
        catalog.put_spec(spec("theirs"))
    with pytest.raises(NotFoundError):
        catalog.registry.retire("theirs")


@pytest.mark.parametrize("scheme", ["http", "unknown"])
def test_a_store_that_cannot_be_used_is_refused_without_its_password(scheme):
    with pytest.raises(InputError, match="MLFLOW_TRACKING_URI") as refusal:
        Store.at(f"{scheme}://me:hunter2@127.0.0.1:0")
    assert "hunter2" not in str(refusal.value)


def test_more_models_than_one_page_are_listed(tmp_path):
    registry = Registry(Store.in_folder(tmp_path))
    for number in range(101):
        Catalog(registry).put_spec(spec(f"model-{number}"))
    assert len(registry.models()) == 101


def test_upserts_build_the_table_and_a_bad_one_changes_nothing(catalog):
    catalog.put_spec(grown := spec("grown"))
    whole = sales.table()
    catalog.put_table("grown", write_table(whole[:50].assign(units=whole["units"] + 1)), "upsert")
    notes = catalog.put_table("grown", sales.csv(), "upsert").notes
    assert "The upsert added 10 rows, and updated 50." in notes
    before = catalog.fittable("grown")
    assert read_panel(catalog.table(before), grown).digest() == read_panel(whole, grown).digest()

    with pytest.raises(InputError, match=r"With the upsert.* between 60 and 6100"):
        catalog.put_table("grown", b"week,units,price\n6100,99,2\n", "upsert")
    assert catalog.fittable("grown") == before


def test_a_source_takes_no_upsert(catalog, tmp_path):
    (tmp_path / "open/sales.csv").write_bytes(sales.csv())
    catalog.put_spec(spec("read", source="sales.csv"))
    with pytest.raises(InputError, match=r"data\.source, which an upsert cannot change"):
        catalog.put_table("read", sales.csv(), "upsert")
