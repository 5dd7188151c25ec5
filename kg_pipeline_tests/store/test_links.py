"""A folder from a stranger may bring its own .kg."""

import json

import pytest

from kg_pipeline import KgError


@pytest.mark.parametrize("name", [".kg", ".kg/derived", ".kg/log", ".kg/log/batches", ".kg/log/batches/abc"])
def test_a_link_in_the_state_folder_is_refused_and_its_target_left_alone(workspace, tmp_path_factory, name):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    for folder in ("code", "derived/code", "batches/code"):
        (elsewhere / folder).mkdir(parents=True)
        (elsewhere / folder / "mine.txt").write_text("Mine.")
    before = sorted(elsewhere.rglob("*"))
    workspace.write("a.md", "Isbet approved it.")
    (link := workspace.path / name).parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(elsewhere)
    with pytest.raises(KgError, match="symbolic link"):
        workspace.run()
    assert sorted(elsewhere.rglob("*")) == before


def test_a_receipt_cannot_lead_to_another_workspaces_tables(workspace, tmp_path):
    other = type(workspace)(tmp_path / "other")
    other.write("a.md", "Kestrow uses Redfinch.")
    other.run()
    manifest = json.loads((other.path / ".kg/derived/graph_projection.json").read_text())
    manifest["tables"] = {name: str(other.path / ".kg/derived" / one) for name, one in manifest["tables"].items()}
    workspace.write(".kg/derived/graph_projection.json", json.dumps(manifest))
    with pytest.raises(KgError, match="no graph"):
        workspace.table("documents")
