"""What an earlier release logged, and this one leaves out for privacy."""

import re
import shlex

import pytest
from click.testing import CliRunner

from kg_pipeline.cli import main
from kg_pipeline.engine import changed_files
from kg_pipeline.engine.stages import source_documents
from kg_pipeline.engine.withheld import purge_advice
from kg_pipeline.sources.formats import roster
from kg_pipeline_tests.folders import QuickFolder

STAFF = "name,role,password\nIsbet Marlune,CFO,hunter2\nTavi Orrel,Intern,hunter2\nOda Brenn,CTO,\n"


@pytest.fixture
def earlier(tmp_path):
    """Run by readers that took every table whole."""
    workspace = QuickFolder(tmp_path / "my notes")
    workspace.write("staff.csv", STAFF)
    workspace.write("my logins/a.csv", "name,url,password\n" + "".join(f"Site {n},a,hunter2\n" for n in range(6)))
    with pytest.MonkeyPatch.context() as patch:
        for name in ("why_no_roster", "is_secret", "is_secret_column"):
            patch.setattr(roster, name, lambda *_: None)
        for module in (changed_files, source_documents):
            patch.setattr(module, "READERS_VERSION", 0)
        workspace.run()
    assert "hunter2" in str(workspace.exported())
    return workspace


def logged(workspace):
    log = workspace._open().log
    return str([log.read(kind).to_dicts() for kind in ("documents", "extractions")])


def test_it_leaves_the_graph_and_each_run_gives_the_commands_that_purge_it(earlier):
    earlier.separate("Isbet Marlune", "Tavi Orrel")
    earlier.run()
    assert "hunter2" not in str(earlier.exported()) and not earlier.search("hunter2")
    commands = re.findall(r"`kg (purge .*)`", earlier.kg("run").output)
    assert len(commands) == 2 and "hunter2" in logged(earlier)
    for command in commands:
        assert CliRunner().invoke(main, [*shlex.split(command), "--yes"], catch_exceptions=False).exit_code == 0
    assert not earlier.run().warnings and "hunter2" not in logged(earlier)
    assert len(earlier.rows("documents")) == 3 and len(earlier.judgements()) == 1


def test_a_row_that_fails_keeps_no_old_version_with_a_secret(earlier):
    earlier.write("staff.csv", STAFF.replace("Intern", "Intern,too,many"))
    earlier.delete("my logins/a.csv")
    report = earlier.run(allow_empty=True)
    assert report.failures and "hunter2" not in str(earlier.exported())
    assert [one.place for one in report.warnings] == ["my logins/a.csv", "staff.csv"]


def test_the_warning_outlasts_the_file(workspace):
    workspace.write("a.csv", "name,role\nTavi Orrel,CFO\n")
    workspace.run()
    workspace.write("a.csv", "name,size\nValve,4\n")
    workspace.run()
    workspace.delete("a.csv")
    assert "`kg purge a.csv`" in workspace.run().warnings[0].reason
    workspace.write("a.csv", "name,role\nTavi Orrel,CEO\n")
    assert not workspace.run().warnings


def test_many_places_take_one_command():
    places = [*(f"inbox.mbox#{n}" for n in range(9)), "slack/board/"]
    advice = purge_advice(dict(zip(places, places, strict=True)))
    assert [one.reason.split("`")[1] for one in advice] == ["kg purge inbox.mbox", "kg purge slack/board/"]
