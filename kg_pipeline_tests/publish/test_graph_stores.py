"""One suite for every adapter of the graph port, and what a run does with them."""

import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg_pipeline.publish.stores.choice import LADYBUG_FILE, open_graph_store
from kg_pipeline.publish.stores.ports import NODE_COLUMNS
from kg_pipeline.schema.errors import StoreError
from kg_pipeline.schema.tables import table
from kg_pipeline.store import table_files
from kg_pipeline.store.derived import Derived, Receipt, Shelf
from kg_pipeline.store.paths import Paths

ladybug = pytest.importorskip("ladybug")
each_store = pytest.mark.parametrize("name", ["embedded", "ladybug"])
LADYBUG = '[stores]\ngraph = "ladybug"'
TEXTS = st.text(max_size=20) | st.sampled_from(["", "a\0b", "R&D <East>", 'O\'Tarn "North", Ltd\\', "[1]", "NULL"])


class Held:
    """A store in a folder of its own, published to as a run does."""

    def __init__(self, name, folder):
        self.derived, self.manifest = Derived(Paths(Path(folder))), Receipt("")
        self.store, self.shelf = open_graph_store(name, self.derived), Shelf()

    def publish(self, nodes, edges, folded_from=0):
        tables = {"entities": table("entities", nodes), "edges": table("edges", edges), "decisions": table("decisions")}
        if self.manifest.tables:
            tables = {name: self.derived.open(self.manifest, name).becoming(rows) for name, rows in tables.items()}
        with patch.object(table_files, "FOLDED_FROM", folded_from):
            state = Receipt("", self.derived.write(tables, self.manifest))
        stored = self.store.write(state, self.manifest)
        self.manifest = Receipt("", state.tables | stored.tables, details={"graph": stored.details})
        self.derived.save("graph_projection", self.manifest)
        return self.store.read(self.manifest, self.shelf)


@st.composite
def graphs(draw):
    """Ids come from a few, so that one graph updates and deletes the rows of another."""
    ids = sorted(draw(st.sets(st.sampled_from(["a", "b", "c", "é'", "[e]"]))))
    nodes = [{"id": one, "name": draw(TEXTS), "type": "other", "aliases": [], "mentions": 1} for one in ids]
    end = st.sampled_from([*ids, *ids, "missing"])
    edge = {"src": end, "tgt": end, "type": TEXTS, "kind": st.sampled_from(["relation", "decision"])}
    edge |= {"document": st.none() | TEXTS, "end": st.none() | st.integers(0, 9), "needs_review": st.booleans()}
    edges = draw(st.dictionaries(st.sampled_from("123456"), st.fixed_dictionaries(edge)))
    return nodes, [{"id": key} | one for key, one in edges.items()]


def plain(graph, edges):
    ids = graph.nodes["id"]
    return sorted((row | {"src": ids[row["src"]], "tgt": ids[row["tgt"]]} for row in edges.to_dicts()), key=by_id)


def by_id(row):
    return row["id"]


def chain(*names):
    nodes = [{"id": name, "name": name} for name in names]
    return nodes, [{"id": name, "kind": "relation", "src": names[0], "tgt": name} for name in names[1:]]


@each_store
@settings(max_examples=6)
@given(states=st.lists(graphs(), min_size=2, max_size=3), data=st.data())
def test_a_store_holds_exactly_the_last_graph_and_finds_the_edges_of_any_nodes(name, states, data):
    with tempfile.TemporaryDirectory() as folder:
        held = Held(name, folder)
        for nodes, edges in states:
            graph = held.publish(nodes, edges, data.draw(st.sampled_from([100, 0])))
            assert graph.nodes.to_dicts() == [{key: node[key] for key in NODE_COLUMNS} for node in nodes]
            whole = [
                row for row in table("edges", edges).sort("id").to_dicts() if "missing" not in (row["src"], row["tgt"])
            ]
            assert plain(graph, graph.between(np.arange(len(nodes)))) == whole
            rows = np.flatnonzero([data.draw(st.booleans()) for _ in nodes])
            ids = {nodes[row]["id"] for row in rows}
            assert plain(graph, graph.between(rows)) == [row for row in whole if {row["src"], row["tgt"]} <= ids]
            assert plain(graph, graph.touching(rows, ["id"])) == [
                {key: row[key] for key in ("src", "tgt", "id")} for row in whole if {row["src"], row["tgt"]} & ids
            ]


@each_store
def test_an_open_graph_sees_neither_another_workspace_nor_a_later_run(name, tmp_path):
    ours, theirs = Held(name, tmp_path / "ours"), Held(name, tmp_path / "theirs")
    graph, old = ours.publish(*chain("a", "b")), ours.manifest
    theirs.publish(*chain("a", "x"))
    ours.publish(*chain("a", "c"))
    assert plain(graph, graph.touching(np.array([0]), ["id"])) == [{"src": "a", "tgt": "b", "id": "b"}]
    with pytest.raises(FileNotFoundError):
        ours.store.read(old, Shelf())


@each_store
def test_a_store_finds_the_edges_of_many_nodes_at_once(name, tmp_path):
    graph = Held(name, tmp_path).publish(*chain("a", *(f"n{n}" for n in range(700))))
    assert sorted(graph.touching(np.arange(1, 601), [])["tgt"]) == list(range(1, 601))


def test_many_small_changes_are_patched_into_one_file_of_bounded_size(tmp_path):
    held, sizes, churns = Held("ladybug", tmp_path), [], []
    for n in range(6):
        graph = held.publish(*chain("a", *(f"n{n * 8 + one}" for one in range(20))))
        [file] = tmp_path.rglob("*.lbug*")
        sizes.append(file.stat().st_size)
        churns.append(held.manifest.details["graph"]["churn"])
        assert graph.touching(np.array([0]), []).height == 20
    assert churns[:2] == [0, 32] and 0 in churns[2:]
    assert max(sizes) <= 2 * sizes[0] + 2**20


def test_a_damaged_file_is_reported_and_is_not_built_on(tmp_path):
    held = Held("ladybug", tmp_path)
    held.publish(*chain("a", "b"))
    held.derived.file(held.manifest, LADYBUG_FILE).write_bytes(b"nonsense" * 1000)
    with pytest.raises(StoreError, match="kg rebuild"):
        held.store.read(held.manifest, Shelf())
    assert held.publish(*chain("a", "c")).nodes["id"].to_list() == ["a", "c"]


def files(workspace):
    return {file: file.stat().st_mtime_ns for file in workspace.path.rglob("*.lbug*")}


def test_changing_the_store_only_publishes_again_and_an_unchanged_graph_keeps_its_file(workspace):
    workspace.write("a.md", "Tavi Orrel reports to Isbet Marlune.\n")
    workspace.run()
    before = workspace.neighbours("Tavi Orrel")
    workspace.configure(LADYBUG)
    assert workspace.run().materialized == ["graph_projection"]
    assert workspace.neighbours("Tavi Orrel") == before and len(written := files(workspace)) == 1
    workspace.write("b.md", "nothing to see here\n")
    assert "graph_projection" in workspace.run().materialized and files(workspace) == written
    workspace.rebuild()
    assert len(files(workspace)) == 1 and files(workspace) != written
    workspace.configure()
    assert workspace.run().materialized == ["graph_projection"] and not files(workspace)


@pytest.mark.parametrize("fault", ["is full", 'extra "ladybug"'])
def test_a_store_that_fails_leaves_the_last_good_graph_until_the_next_run(workspace, monkeypatch, fault):
    workspace.write("a.md", "Tavi Orrel reports to Isbet Marlune.\n")
    workspace.run()
    workspace.write("b.md", "Joren Pellick reports to Isbet Marlune.\n")
    workspace.configure(LADYBUG)
    with monkeypatch.context() as patch:
        if fault == "is full":
            # Too little memory to write anything.
            real = ladybug.Database
            patch.setattr(ladybug, "Database", lambda file, **_: real(file, buffer_pool_size=2**18))
        else:
            patch.setitem(sys.modules, "kg_pipeline.publish.stores.ladybug", None)
        with pytest.raises(StoreError, match=fault):
            workspace.run()
    assert workspace.neighbours("Isbet Marlune")["total"] == 1 and not files(workspace)
    assert "graph_projection" in workspace.status().stale
    assert workspace.run().ok and workspace.neighbours("Isbet Marlune")["total"] == 2
