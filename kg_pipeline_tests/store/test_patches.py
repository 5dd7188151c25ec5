import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline import KgError
from kg_pipeline.schema.patches import NEW, taken
from kg_pipeline.store import table_files
from kg_pipeline.store.derived import Derived, Receipt
from kg_pipeline.store.paths import Paths

COLUMNS = {"name": pl.String, "id": pl.Int64, "tags": pl.List(pl.String)}
ROWS = st.lists(st.tuples(st.sampled_from("abcde"), st.integers(0, 5), st.lists(st.just("x"), max_size=1)), max_size=8)


def frame(rows):
    return pl.DataFrame(rows, COLUMNS, orient="row")


def stored(derived, table, last):
    derived.save("stage", receipt := Receipt("", derived.write({"things": table}, last)))
    return receipt


@given(ROWS, st.lists(st.tuples(st.integers(0, 9), ROWS), max_size=3), st.sampled_from([["name"], ["name", "id"]]))
def test_a_patched_table_reads_as_one_written_whole(tmp_path_factory, first, edits, by):
    derived, expected = Derived(Paths(tmp_path_factory.mktemp("patched"))), frame(first).sort(by)
    receipt, base = stored(derived, expected, Receipt("")), expected
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table_files, "FOLDED_FROM", 100)
        for gone, new in edits if first else ():
            table = derived.open(receipt, "things").replacing(pl.col("id") == gone, frame(new), by)
            expected = pl.concat([expected.filter(pl.col("id") != gone), frame(new)]).sort(by, maintain_order=True)
            receipt = stored(derived, table, receipt)
            base = base if "." in receipt.tables["things"] else expected
            assert derived.read(receipt, "things").equals(expected)

            table_files._held.clear()
            some = derived.read(receipt, "things", lambda rows: rows.filter(pl.col("id") > 1).select("name"))
            assert some.equals(expected.filter(pl.col("id") > 1).select("name"))
            table = derived.open(receipt, "things")
            assert table.rows.equals(expected)
            assert table.rows.filter(table.origins != NEW).equals(base[table.origins[table.origins != NEW]])


@settings(max_examples=30)
@given(ROWS, ROWS)
def test_a_table_that_is_made_whole_again_knows_which_rows_its_base_has(first, then):
    base = table_files.hold(["base/things"], frame(first), None)
    table = base.becoming(frame(then))
    kept = table.origins[table.origins != NEW]
    assert table.rows.equals(frame(then)) and table.rows.filter(table.origins != NEW).equals(base.rows[kept])
    assert kept.tolist() == sorted(set(kept)) and base.becoming(frame(first)) is base


@pytest.fixture
def patched(tmp_path):
    derived = Derived(Paths(tmp_path))
    first = stored(derived, frame([(f"{n:04}", n, []) for n in range(1000)]), Receipt(""))
    table = derived.open(first, "things").replacing(pl.col("id") == 7, frame([("0500a", 7, [])]), ["name"])
    return derived, stored(derived, table, first), lambda: sorted(tmp_path.glob(".kg/derived/*/things.parquet"))


def test_small_changes_are_written_alone_until_they_add_up(patched):
    derived, receipt, files = patched
    assert sorted(pl.read_parquet(file).height for file in files()) == [1, 1000]

    stored(derived, derived.open(receipt, "things").replacing(pl.col("id") < 30, frame([]), ["name"]), receipt)
    assert [pl.read_parquet(file).height for file in files()] == [970]


def test_a_table_of_another_folder_is_written_whole_so_that_a_view_holds_no_closed_row(patched, tmp_path_factory):
    derived, receipt, _ = patched
    table = derived.open(receipt, "things").replacing(pl.col("id") == 8, frame([]), ["name"])
    stored(Derived(Paths(other := tmp_path_factory.mktemp("other"))), table, Receipt(""))
    assert [pl.read_parquet(file).height for file in other.glob(".kg/derived/*/*")] == [999]


def test_a_damaged_patch_is_reported_although_the_table_is_in_memory(patched):
    derived, receipt, files = patched
    min(files(), key=lambda file: file.stat().st_size).write_bytes(b"nonsense" * 9)
    with pytest.raises(KgError, match="kg rebuild"):
        derived.read(receipt, "things")


@pytest.mark.parametrize("kind", [np.uint32, np.int64])
@pytest.mark.parametrize("places", [range(0, 600, 2), range(599, 0, -3), [*range(300, 600), *range(300)], []])
def test_rows_are_taken_in_the_order_asked_for(kind, places):
    assert taken(pl.DataFrame({"n": range(600)}), np.array(places, kind))["n"].to_list() == list(places)
