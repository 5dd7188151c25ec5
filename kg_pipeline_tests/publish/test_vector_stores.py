"""A workspace's vectors, in each store."""

import os
import shutil
import socket
from itertools import count
from unittest.mock import Mock

import numpy as np
import psycopg
import pytest
from model2vec import StaticModel
from tokenizers import Tokenizer, models, pre_tokenizers

from kg_pipeline import Progress, Workspace
from kg_pipeline.engine.stages import vector_projection
from kg_pipeline.publish.keywords import searchable
from kg_pipeline.publish.stores import ports
from kg_pipeline.publish.stores.choice import schema_of
from kg_pipeline.publish.stores.lance import LanceStore
from kg_pipeline.store import table_files
from kg_pipeline.store.paths import Paths
from kg_pipeline_tests.folders import QuickFolder

WORDS = ["[UNK]", "harbour", "port", "valve", "tap"]


def save_model(folder, *synonyms):
    """Each pair of words has one vector, and no other word has any."""
    vectors = np.zeros((len(WORDS), 2), np.float32)
    for axis, pair in enumerate(synonyms):
        vectors[[WORDS.index(word) for word in pair.split()], axis] = 1
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    StaticModel(vectors, tokenizer, normalize=True).save_pretrained(folder)
    return str(folder)


def assert_keywords_answer_and_say_why(workspace):
    result = workspace.kg("search", "harbour")
    assert result.exit_code == 0 and "a.md" in result.stdout
    assert "keywords alone" in result.stderr and "kg rebuild" in result.stderr


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"), "harbour port", "valve tap")


@pytest.fixture(params=["lancedb", "pgvector"])
def store(request, monkeypatch):
    if request.param == "pgvector":
        monkeypatch.setenv("KG_PGVECTOR_URL", request.getfixturevalue("postgres_url"))
    return request.param


@pytest.fixture
def pgvector(postgres_url, monkeypatch):
    monkeypatch.setenv("KG_PGVECTOR_URL", postgres_url)


def build(workspace, model, store):
    workspace.configure(f'stores.vectors = "{store}"', search=model)
    workspace.write("a.md", "The harbour is dredged.")
    workspace.write("b.md", "The valve leaks.")
    return workspace.run()


def found(workspace, query):
    return [(hit["document"], *hit["matched"]) for hit in workspace.search(query)]


def test_a_faint_likeness_is_no_hit(workspace, model):
    build(workspace, model, "lancedb")
    assert found(workspace, "port tap tap") == [("b.md", "meaning"), ("a.md", "meaning")]
    assert found(workspace, "port" + " tap" * 9) == [("b.md", "meaning")]


def test_another_model_of_the_same_size_gets_vectors_of_its_own_and_no_extraction(workspace, model, store, tmp_path):
    assert build(workspace, model, store).ok and found(workspace, "port") == [("a.md", "meaning")]
    before = workspace.vector_keys(store)
    other = save_model(tmp_path / "other", "harbour tap", "valve port")
    workspace.configure(f'stores.vectors = "{store}"', search=other)
    assert found(workspace, "port") == [("a.md", "meaning")]
    assert workspace.run().materialized == ["vector_projection"]
    assert found(workspace, "port") == [("b.md", "meaning")]
    assert not before.keys() & workspace.vector_keys(store).keys()


def test_only_a_changed_text_is_embedded_and_its_old_vector_goes(workspace, model, store):
    build(workspace, model, store)
    workspace.write("b.md", "The tap drips.")
    workspace.run()
    assert workspace._open().derived.receipt("vector_projection").counts["embedded"] == 1
    assert [len(keys) for space, keys in workspace.vector_keys(store).items() if "passages" in space] == [2]
    assert found(workspace, "valve") == [("b.md", "meaning")]


def test_a_patch_is_embedded_without_listing_the_store_unless_a_run_was_cut_short(workspace, model, monkeypatch):
    def run_after(name, text):
        workspace.write(name, text) if text else workspace.delete(name)
        listed.clear()
        workspace.run()
        was_listed, receipt = bool(listed), workspace._open().derived.receipt("vector_projection")
        [held] = [keys for space, keys in workspace.vector_keys().items() if "passages" in space]
        wanted = workspace._ask(lambda state: set(searchable("passages", state["passages"])["key"]))
        assert held == wanted and receipt.details["sizes"]["passages"] == len(held)
        return was_listed

    listed, keys = [], LanceStore.keys
    monkeypatch.setattr(table_files, "FOLDED_FROM", 100)
    monkeypatch.setattr(
        LanceStore,
        "keys",
        lambda store, space: listed.extend(["passages"] * ("passages" in space)) or keys(store, space),
    )
    workspace.write("x/b.md", "The valve leaks.")
    build(workspace, model, "lancedb")
    steps = [("b.md", None), ("x/b.md", "The tap drips."), ("b.md", "The valve leaks."), ("x/b.md", None)]
    assert not any(run_after(*step) for step in steps)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LanceStore, "tidy", Mock(side_effect=KeyboardInterrupt))
        run_after("c.md", "The port is shut.")
    assert run_after("c.md", None)


def test_a_long_first_run_says_that_the_graph_can_be_asked_and_how_long_the_vectors_take(workspace, model, monkeypatch):
    def note(message):
        said.append((message, len(workspace.search("harbour")), bool(workspace.vector_keys())))

    said = []
    workspace.configure(search=model)
    workspace.write_lines("a.jsonl", *({"id": f"n{n}", "text": f"The harbour has {n} cranes."} for n in range(12)))
    monkeypatch.setattr(ports, "_ROWS_PER_ROUND", 4)
    monkeypatch.setattr(vector_projection, "monotonic", count(step=120).__next__)
    Workspace(workspace.path, progress=Mock(note=note)).run()
    (published, hits, has_vectors), (left, *_) = said
    assert published.startswith("The graph is published") and hits and not has_vectors
    assert left == "Embedding 12 texts will take about 4 minutes more."


def test_a_copy_of_a_workspace_leaves_the_vectors_of_the_first_alone(workspace, model, store, tmp_path):
    build(workspace, model, store)
    shutil.copytree(workspace.path, tmp_path / "copy")
    copy = QuickFolder(tmp_path / "copy")
    copy.configure(f'stores.vectors = "{store}"', search=model)
    copy.delete("a.md")
    assert copy.run().ok and found(copy, "port") == [] and found(copy, "tap") == [("b.md", "meaning")]
    assert found(workspace, "port") == [("a.md", "meaning")]


def test_changing_the_store_rebuilds_only_the_vectors_and_empties_the_old_one(workspace, model, pgvector):
    build(workspace, model, "lancedb")
    hits = workspace.search("port valve")
    for old, new in (("lancedb", "pgvector"), ("pgvector", "lancedb")):
        assert build(workspace, model, new).materialized == ["vector_projection"]
        assert workspace.search("port valve") == hits and workspace.vector_keys(old) == {}


def test_a_store_that_is_down_fails_the_run_and_the_next_repairs_it(workspace, model, postgres_url, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("KG_PGVECTOR_URL", f"postgresql://kg:SECRET@127.0.0.1:{deaf.getsockname()[1]}/kg")
        (failure,) = build(workspace, model, "pgvector").failures
        assert "$KG_PGVECTOR_URL" in failure.reason and "SECRET" not in failure.reason
        assert workspace.kg("run").exit_code == 1 and workspace.status().stale == ["vector_projection"]
    answer = workspace.kg("search", "harbour")
    assert "keywords alone" in answer.stderr and "a.md" in answer.stdout
    monkeypatch.setenv("KG_PGVECTOR_URL", postgres_url)
    assert workspace.run().ok and found(workspace, "port") == [("a.md", "meaning")]


@pytest.mark.parametrize("url", ["", "SECRET", "postgresql://kg:SECRET@[x"])
def test_a_missing_or_mistyped_address_is_named_without_its_password(workspace, model, monkeypatch, url):
    monkeypatch.setenv("KG_PGVECTOR_URL", url)
    (failure,) = build(workspace, model, "pgvector").failures
    assert "$KG_PGVECTOR_URL" in failure.reason and "SECRET" not in failure.reason


def test_a_rebuild_restores_what_the_database_lost(workspace, model, pgvector, postgres_url):
    build(workspace, model, "pgvector")
    assert found(workspace, "port")
    with psycopg.connect(postgres_url) as database:
        database.execute(f"DROP SCHEMA {schema_of(Paths(workspace.path))} CASCADE")
    assert_keywords_answer_and_say_why(workspace)
    assert workspace.rebuild().ok and found(workspace, "port")


def test_lancedbs_files_come_back_when_deleted_or_damaged(workspace, model):
    build(workspace, model, "lancedb")
    shutil.rmtree(workspace.path / ".kg/vectors")
    assert workspace.run().materialized == ["vector_projection"] and found(workspace, "port")
    for file in workspace.path.glob(".kg/vectors/*/data/*"):
        file.write_bytes(b"damaged")
    assert_keywords_answer_and_say_why(workspace)
    assert workspace.rebuild().ok and found(workspace, "port")


def test_vectors_that_lag_are_named_and_find_nothing_that_is_gone(workspace, model):
    build(workspace, model, "lancedb")
    workspace.configure(search="./no-such-model")
    workspace.write("a.md", "The tide is out.")
    assert not workspace.run().ok

    class Notes(Progress):
        note = (said := []).append

    reader = Workspace(workspace.path, progress=Notes())
    assert found(reader, "port") == [] and found(reader, "tide tap") == [("a.md", "keywords"), ("b.md", "meaning")]
    assert "lag behind" in Notes.said[0]


def test_small_runs_leave_the_stores_no_larger_and_ten_idle_ones_write_nothing(workspace, model):
    def derived():
        files = [file for file in workspace.stored() if file.relative_to(workspace.path).parts[1] != "log"]
        return len(files), sum(file.stat().st_size for file in files)

    workspace.configure(methods=[], search=model)
    sizes = []
    # Files are at their most just before a compaction, and 36 runs see two.
    for n in range(int(os.environ.get("KG_TEST_RUNS", 36))):
        workspace.write("a.md", f"The harbour is dredged on day {n}.")
        assert workspace.run().ok
        sizes.append(derived())
    early, late = np.max(sizes[:18], axis=0), np.max(sizes[18:], axis=0)
    assert (late <= 1.1 * early).all() and late[0] < 120
    before = workspace.stored()
    assert [workspace.run().materialized for _ in range(10)] == [[]] * 10 and workspace.stored() == before
