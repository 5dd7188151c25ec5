import pytest

from kg_pipeline.defs import remote_sources
from kg_pipeline.engine import polls
from kg_pipeline.sources.remote.connector import OutOfTimeError, Poll
from kg_pipeline_tests.sources.remote.dovecot import dovecot, imaps_service  # noqa: F401

NOTE = "Approved a 20% discount for Hallowick."


@pytest.fixture
def mailbox(workspace, imaps_service):  # noqa: F811
    workspace.configure(f'sources = ["{imaps_service.address}"]')
    workspace.trust()
    imaps_service.put(1, NOTE)
    return imaps_service


def rows(tick):
    return [{name: one.value for name, one in event.metadata.items()} for event in tick.asset_events]


def test_the_sensor_polls_what_is_due_and_shows_how_it_stands(workspace, deployment, mailbox, monkeypatch):
    monkeypatch.setattr(remote_sources, "_SHOWN_EVERY", 10**12)
    first = deployment.tick("poll_sources")
    assert [(row["failing"], row[mailbox.address][:14]) for row in rows(first)] == [(0, "Files: 1 as of")]
    assert deployment.launch(*deployment.tick().run_requests).success and len(workspace.rows("decisions")) == 1

    asked = len(mailbox.commands)
    assert not rows(deployment.tick("poll_sources", first.cursor)) and len(mailbox.commands) == asked
    monkeypatch.setattr(polls.Polls, "due", lambda self: self.mirrors)
    assert not rows(deployment.tick("poll_sources", first.cursor)) and len(mailbox.commands) > asked
    assert not deployment.tick().run_requests and mailbox.downloads() == 1

    with mailbox.fault("expired"):
        [row] = rows(deployment.tick("poll_sources", first.cursor))
    assert row["failing"] == 1 and "refused the password" in row[mailbox.address] and "as of" in row[mailbox.address]
    result = deployment.launch(*deployment.tick().run_requests)
    assert "sources_answer" in {one.check_name for one in result.get_asset_check_evaluations() if not one.passed}
    assert len(workspace.rows("decisions")) == 1


def test_a_long_load_is_left_to_a_run_and_a_backfill_polls(workspace, deployment, mailbox, monkeypatch):
    def wait(self, seconds=0):
        if self.deadline < float("inf"):
            raise OutOfTimeError

    monkeypatch.setattr(Poll, "wait", wait)
    (request,) = deployment.tick("poll_sources").run_requests
    assert deployment.launch(request, "kg_build").success and mailbox.downloads() == 1
    mailbox.put(2, NOTE)
    assert deployment.materialize("source_documents").success and mailbox.downloads() == 2


def test_a_poll_that_comes_late_in_a_tick_has_as_long_as_the_first(workspace, deployment, monkeypatch):
    """Or an idle one would be cut off, and start a run."""
    deadlines = []
    monkeypatch.setattr(polls, "poll", lambda *args, deadline, **more: deadlines.append(deadline))
    workspace.configure('sources = ["s3://first", "s3://second"]')
    deployment.tick("poll_sources")
    assert len(deadlines) == 2 and deadlines[0] < deadlines[1]
