from contextlib import closing
from threading import Event, Timer

from kg_pipeline.config.settings import Settings
from kg_pipeline.engine import polls
from kg_pipeline.engine.project import settings_in
from kg_pipeline.engine.watcher import passes
from kg_pipeline.schema.reports import Progress
from kg_pipeline_tests.sources.remote.dovecot import dovecot, imaps_service  # noqa: F401


def test_a_watcher_follows_a_mailbox_through_an_outage(workspace, imaps_service):  # noqa: F811
    workspace.configure(f'sources = ["{imaps_service.address}"]\npoll_seconds = 1')
    workspace.trust()
    (giving_up := Timer(120, (stop := Event()).set)).start()

    def until(documents, *, has_failed=False):
        for made in watcher:
            if (len(workspace.rows("documents")), made.outcome == "failed") == (documents, has_failed):
                return True
        return False

    try:
        with closing(passes(workspace.path, None, 0.05, 1, stop, Progress())) as watcher:
            imaps_service.put(1, "Approved a 20% discount for Quorvane.")
            assert until(1)
            imaps_service.put(2, "Approved a 30% discount for Quorvane.")
            assert until(2)
            with imaps_service.fault("outage"):
                assert until(2, has_failed=True)
                assert not any(row["stale"] for row in workspace.rows("documents"))
            imaps_service.delete(1)
            assert until(1)
    finally:
        giving_up.cancel()


def test_a_refused_password_is_not_tried_again_at_the_next_poll(workspace, imaps_service):  # noqa: F811
    workspace.configure(f'sources = ["{imaps_service.address}"]')
    workspace.trust()
    remotes = polls.Polls(workspace.path, settings_in(workspace.path).model_copy(update={"poll_seconds": 0}))
    for fault, is_due in (("outage", True), ("expired", False)):
        with imaps_service.fault(fault):
            remotes.take(remotes.due(), Progress())
        assert bool(remotes.due()) == is_due


def test_a_slow_service_holds_up_no_other(tmp_path, monkeypatch):
    def poll(mirror, *args, **more):
        polled.append(mirror.prefix)
        if mirror.prefix == "gs://long/":
            has_come_round.wait(60)
        elif polled.count(mirror.prefix) == 3:
            seen.extend(polled)
            has_come_round.set()

    polled, seen, has_come_round = [], [], Event()
    monkeypatch.setattr(polls, "poll", poll)
    monkeypatch.setattr(polls, "_GLANCE", 0.01)
    with polls.polling(tmp_path, lambda: Settings(sources=["gs://long", "s3://short"])):
        assert has_come_round.wait(20)
    assert seen.count("gs://long/") <= 1
