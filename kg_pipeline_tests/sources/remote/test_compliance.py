"""What every source promises, a plain folder too."""

import shutil
from contextlib import contextmanager

import pytest

from kg_pipeline import KgError

SERVICES = [
    "folder",
    "imaps",
    "maildir",
    "s3",
    "gs",
    "az",
    "slack",
    "github",
]
FIRST, SECOND, THIRD = (f"Approved a {n}% discount for Quorvane." for n in (20, 30, 40))


class Drive:
    secret, faults = "no secret", ()

    def __init__(self, path):
        path.mkdir()
        self.path, self.address = path, str(path)

    def put(self, number, text):
        (self.path / f"{number}.md").write_text(text)

    def delete(self, number):
        (self.path / f"{number}.md").unlink()

    @contextmanager
    def unmounted(self):
        away = self.path.rename(self.path.with_name("away"))
        yield
        away.rename(self.path)


@pytest.fixture
def folder_service(tmp_path):
    return Drive(tmp_path / "drive")


def opened(request, workspace):
    service = request.getfixturevalue(f"{request.param}_service")
    workspace.configure(f'sources = ["{service.address}"]')
    workspace.trust()
    service.put(1, FIRST)
    service.put(2, SECOND)
    return service


@pytest.fixture(params=SERVICES)
def service(request, workspace):
    return opened(request, workspace)


@pytest.fixture(params=SERVICES[1:])
def remote(request, workspace):
    return opened(request, workspace)


def said(workspace):
    return sorted(f"Approved a {one['percent']:.0%} discount for Quorvane." for one in workspace.rows("decisions"))


def test_additions_edits_and_deletions_arrive_and_give_what_a_first_run_would(workspace, service):
    assert workspace.run().ok
    assert said(workspace) == [FIRST, SECOND]
    assert workspace.run().materialized == []

    service.put(1, THIRD)
    assert workspace.run(thorough=True).ok
    assert said(workspace) == [SECOND, THIRD]

    service.delete(2)
    service.put(3, FIRST)
    assert workspace.run(thorough=True).ok
    assert said(workspace) == [FIRST, THIRD]

    before = workspace.exported()
    shutil.rmtree(workspace.path / ".kg")
    assert workspace.run().ok
    assert workspace.exported() == before


def test_a_missing_folder_removes_nothing(workspace, folder_service):
    folder_service.put(1, FIRST)
    workspace.configure(f'sources = ["{folder_service.address}"]')
    workspace.run()
    with folder_service.unmounted(), pytest.raises(KgError, match="Nothing was removed"):
        workspace.run()
    assert said(workspace) == [FIRST]


def test_nothing_is_fetched_before_trust_or_twice_or_for_other_readers(workspace, remote):
    workspace.configure(f'sources = [{{ path = "{remote.address}", readers = ["board"] }}]')
    workspace.trust(revoke=True)
    before = remote.downloads()
    assert ["`kg trust`" in one.reason for one in workspace.run().failures] == [True]
    assert remote.downloads() == before

    workspace.trust()
    assert workspace.run().ok
    assert said(workspace.reading_as("board")) == [FIRST, SECOND]
    assert said(workspace.reading_as("sales")) == []

    before = remote.downloads()
    assert workspace.run().materialized == []
    assert remote.downloads() == before
    remote.put(28, THIRD)
    assert workspace.run().documents.added == 1
    assert remote.downloads() == before + 1


def test_a_fault_removes_nothing_is_reported_and_shows_no_secret(workspace, remote):
    assert workspace.run().ok
    for kind in remote.faults:
        with remote.fault(kind):
            result = workspace.kg("run", "--thorough")
        assert result.exit_code == 1, kind
        [failure], [source] = workspace.status().failures, workspace.status().sources
        assert failure.reason == f"{source.failure} Nothing was removed."
        assert "as expected" not in failure.reason, f"{kind} has no message of its own"
        assert remote.secret not in result.output
        assert said(workspace) == [FIRST, SECOND]
        assert {row["stale"] for row in workspace.rows("documents")} == {True}
    assert workspace.run().ok and {row["stale"] for row in workspace.rows("documents")} == {False}

    # As after restoring a backup, which has the log alone.
    shutil.rmtree(workspace.path / ".kg/remote")
    with remote.fault(remote.faults[0]):
        assert not workspace.run().ok
    assert said(workspace) == [FIRST, SECOND]

    remote.delete(1)
    assert workspace.run().ok
    assert said(workspace) == [SECOND]
    assert not [file for file in workspace.stored() if remote.secret.encode() in file.read_bytes()]
