"""What every adapter of VectorStore must do."""

from uuid import uuid4

import numpy as np
import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline.publish.stores import lance
from kg_pipeline.publish.stores.lance import LanceStore
from kg_pipeline.publish.stores.postgres import PgvectorStore
from kg_pipeline.schema.errors import StoreError

KEYS = st.sampled_from(["a", "b", "it's", "x' OR '1'='1", "\\", "%s", '"Zoë"']) | st.text("ab'\\\"%;-é 青", max_size=5)
VECTORS = st.lists(st.integers(-4, 4), min_size=3, max_size=3)
ROWS = st.dictionaries(KEYS, VECTORS, min_size=1, max_size=6)
CHANGES = st.lists(ROWS | st.lists(KEYS, min_size=1, max_size=3), max_size=4)


@pytest.fixture(params=["lancedb", "pgvector"])
def open_store(request, tmp_path):
    """Opens the store of a workspace, by default a new one."""
    url, opened = request.param == "pgvector" and request.getfixturevalue("postgres_url"), []

    def open_store(name=None, **options):
        name = name or f"kg_{uuid4().hex}"
        opened.append(PgvectorStore(url, name, **options) if url else LanceStore(tmp_path / name, **options))
        return opened[-1]

    yield open_store
    for store in opened:
        store.close()


def put(store, rows, space="passages"):
    store.put(space, list(rows), np.array(list(rows.values()), np.float32))


def nearest(store, vector, limit=100, **options):
    return store.nearest("passages", np.array(vector, np.float32), limit, **options)


@settings(max_examples=12)
@given(rows=ROWS, changes=CHANGES, query=VECTORS, limit=st.integers(1, 4), among=st.lists(KEYS, max_size=4))
def test_a_store_holds_what_was_put_and_not_deleted_and_ranks_it(open_store, rows, changes, query, limit, among):
    store, rows = open_store(name := f"kg_{uuid4().hex}"), dict(rows)
    put(store, rows)
    for change in changes:
        if isinstance(change, dict):
            store.delete("passages", [key for key in change if key in rows])
            put(store, change)
            rows |= change
        else:
            store.delete("passages", change)
            rows = {key: vector for key, vector in rows.items() if key not in change}
    store.tidy("passages")
    store.close()
    store = open_store(name)
    scores = {key: np.dot(vector, query) for key, vector in rows.items()}
    assert store.keys("passages") == set(rows) and nearest(store, query) == scores
    assert list(nearest(store, query, limit).values()) == sorted(scores.values(), reverse=True)[:limit]
    assert nearest(store, query, among=among) == {key: scores[key] for key in among if key in scores}
    store.close()


@settings(max_examples=5)
@given(ours=ROWS, theirs=ROWS)
def test_neither_workspaces_nor_spaces_see_each_other(open_store, ours, theirs):
    store, other = open_store(), open_store()
    assert store.spaces() == store.keys("passages") == set()
    put(store, ours)
    put(store, theirs, "entities")
    put(other, theirs)
    assert set(nearest(store, [1, 0, 0])) == set(ours) and set(nearest(other, [1, 0, 0])) == set(theirs)
    other.delete("passages", list(ours))
    other.drop("passages")
    store.drop("entities")
    assert (store.spaces(), other.spaces(), store.keys("passages")) == ({"passages"}, set(), set(ours))


def test_a_wrong_dimension_is_refused_and_changes_nothing(open_store):
    put(store := open_store(), {"a": [1, 0, 0]})
    for wrong in (lambda: put(store, {"a": [0, 1], "b": [1, 1]}), lambda: nearest(store, [1, 0, 0, 0])):
        with pytest.raises(StoreError, match="have 3 dimensions"):
            wrong()
    assert nearest(store, [1, 0, 0]) == {"a": 1}


def test_a_missing_space_is_an_error_and_no_empty_answer(open_store):
    with pytest.raises(StoreError, match="no vectors for passages"):
        nearest(open_store(), [1, 0, 0])


def test_a_large_space_gets_an_index_that_follows_later_changes(open_store):
    vectors = np.random.default_rng(0).normal(size=(601, 16)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    store = open_store(indexed_from=600)
    put(store, {str(n): vectors[n] for n in range(599)})
    store.tidy("passages")
    assert not store.is_indexed("passages")
    put(store, {"599": vectors[599]})
    store.tidy("passages")
    put(store, {"late": vectors[600]})
    store.delete("passages", ["7"])
    assert store.is_indexed("passages")
    for n in (7, 8, 600):
        assert nearest(store, vectors[n], 5) == pytest.approx(nearest(store, vectors[n], 5, exact=True), abs=1e-5)
    assert "late" in nearest(store, vectors[600], 1) and "7" not in nearest(store, vectors[7], 5)
    assert len(nearest(store, vectors[7], 5)) == 5 and set(nearest(store, vectors[7], among=["7", "late"])) == {"late"}
    assert store.keys("passages") == {"late", *map(str, range(600))} - {"7"}


def test_small_changes_leave_an_indexed_table_alone_until_they_add_up(tmp_path, monkeypatch):
    monkeypatch.setattr(lance, "_LARGEST_PATCH", 3)
    writer, reader = LanceStore(tmp_path, indexed_from=300), LanceStore(tmp_path)
    put(writer, {f"kept-{n}": vector for n, vector in enumerate(np.random.default_rng(0).random((300, 8)))})
    writer.tidy("passages")
    files = set(tmp_path.rglob("*"))
    for n in range(5):
        put(writer, {f"LILACFERN-{n}": [n + 9] * 8})
        writer.tidy("passages")
        assert list(nearest(reader, [1] * 8, n + 1, exact=True)) == [f"LILACFERN-{n - m}" for m in range(n + 1)]
        assert (set(tmp_path.rglob("*")) == files) == (n < 3)

    writer.delete("passages", ["LILACFERN-0", "LILACFERN-4"])
    writer.scrub("passages")
    assert len(reader.keys("passages")) == 303 and writer.is_indexed("passages")
    held = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"LILACFERN-0" not in held and b"LILACFERN-4" not in held


def test_a_reader_goes_on_while_a_writer_compacts(open_store):
    writer, reader = open_store(name := f"kg_{uuid4().hex}"), open_store(name)
    put(writer, {"a": [1, 0, 0]})
    for n in range(20):
        assert "a" in nearest(reader, [1, 0, 0])
        put(writer, {str(n): [0, 1, 0]})
        writer.tidy("passages")


def test_scrubbing_keeps_the_rows_and_leaves_no_trace_of_deleted_ones(open_store, tmp_path):
    put(store := open_store(), {f"kept-{n}": [n, 1, 0] for n in range(50)} | {"LILACFERN": [0, 0, 1]})
    store.delete("passages", ["LILACFERN"])
    before = nearest(store, [1, 1, 1])
    store.scrub("passages")
    assert nearest(store, [1, 1, 1]) == before and len(before) == 50
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"LILACFERN" in file.read_bytes()]


def test_an_index_is_built_with_the_servers_own_memory(postgres_url):
    name = f"kg_{uuid4().hex}"
    with psycopg.connect(postgres_url, autocommit=True) as server:
        server.execute(f"create database {name}")
    with psycopg.connect(url := f"{postgres_url.rpartition('/')[0]}/{name}", autocommit=True) as database:
        database.execute(f"""
            alter database {name} set maintenance_work_mem = '7MB';
            create table seen (memory text);
            create function note() returns event_trigger language plpgsql
                as 'begin insert into public.seen values (current_setting(''maintenance_work_mem'')); end';
            create event trigger noting on ddl_command_start when tag in ('CREATE INDEX') execute function note();
        """)
        put(store := PgvectorStore(url, name, indexed_from=1), {"a": [1, 0, 0]})
        store.tidy("passages")
        store.close()
        assert set(database.execute("select memory from seen")) == {("7MB",)}
