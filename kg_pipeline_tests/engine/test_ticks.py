import time

import pytest

from kg_pipeline import Progress
from kg_pipeline.engine.plan import STAGES, take_step
from kg_pipeline.engine.ticks import Earlier, request_for, turns
from kg_pipeline.engine.unattended import Unattended
from kg_pipeline_tests.folders import QuickFolder, rule

ALL = [stage.name for stage in STAGES]


class Followed(QuickFolder):
    def __init__(self, path):
        super().__init__(path)
        self.earlier = []

    def tick(self, *, works=True):
        if request := request_for(self.path, self.earlier):
            self.earlier.insert(0, Earlier(request.state, request.versions, time.time()))
            for stage in (stage for stage in STAGES if works and stage.name in request.stages):
                take_step(Unattended(self.path, Progress()), stage)
        return request


@pytest.fixture
def followed(tmp_path):
    folder = Followed(tmp_path)
    folder.write("a.md", "Isbet approved a 25% discount for Quorvane.")
    assert folder.tick().stages == ALL
    return folder


def test_a_change_requests_the_stages_that_it_made_stale_once(followed):
    for change, stages, edited in [
        (lambda: followed.write("b.md", "Tavi will send the map."), ALL, []),
        (lambda: followed.configure(threshold=0.9), ALL[2:], ["consolidation_settings"]),
        (lambda: followed.configure(threshold=0.85), ALL[2:], ["consolidation_settings"]),
        (lambda: followed.write("rules/a.rules", rule("percent > 0.1")), ALL[3:], ["rules"]),
        (lambda: followed.write("ontology.toml", "[types.customer]\n"), ALL[2:], ["ontology"]),
        (lambda: followed.emit({"src": "Tavi", "tgt": "Quorvane", "relation_type": "APPROVES"}), ALL[2:], []),
        (lambda: followed.configure("[stores]\ngraph = 'ladybug'"), ALL[4:5], ["graph_settings"]),
        (lambda: followed.configure("[stores]\ngraph = 'ladybug'", methods=[]), ALL[1:], ["extraction_settings"]),
    ]:
        change()
        request = followed.tick()
        assert request.stages == stages and set(edited) <= set(request.edited)
        assert not followed.tick() and not followed.status().stale


def test_what_changes_no_result_requests_nothing(followed):
    followed.configure("# A comment.", llm="max_calls = 5")
    (followed.path / "a.md").touch()
    followed.compact()
    assert not followed.tick()


def test_a_file_that_cannot_be_read_is_tried_when_it_changes_and_not_before(followed):
    followed.write("b.jsonl", "{")
    assert followed.tick() and followed.status().failures and not followed.tick()
    followed.write_lines("b.jsonl", {"id": "b", "text": "Mended."})
    assert followed.tick() and not followed.status().failures


def test_a_run_that_fails_is_tried_again_ever_more_slowly_or_after_the_next_change(followed, monkeypatch):
    followed.write("a.md", "Other.")
    clock = [time.time()]
    monkeypatch.setattr(time, "time", lambda: clock[0])
    assert followed.tick(works=False)
    for wait in (30, 60, 120):
        clock[0] += wait - 1
        assert not followed.tick(works=False)
        clock[0] += 1.5
        assert followed.tick(works=False)
    followed.write("a.md", "Yet another.")
    assert followed.tick(works=False)


def test_a_mistake_is_reported_once_and_its_mending_is_seen_at_once(followed):
    followed.write("rules/a.rules", rule("ammount > 5"))
    assert "rules/a.rules:3" in followed.tick().mistake and not followed.tick()
    followed.write("rules/a.rules", rule("amount > 5"))
    assert followed.tick().stages == ALL[3:]


def test_workspaces_take_turns_when_a_tick_has_no_time_for_all():
    assert [list(turns("abc", last, 0)) for last in ("", "a", "b", "c")] == [["a"], ["b"], ["c"], ["a"]]
    assert list(turns("abc", "a", 60)) == ["b", "c", "a"]
