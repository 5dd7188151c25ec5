import pytest


def call(workspace, name, *speakers):
    cues = (f"00:0{n}.000 --> 00:0{n + 1}.000\n{one}: I'll send the quote.\n" for n, one in enumerate(speakers))
    workspace.write(name, "WEBVTT\n\n" + "\n".join(cues))


def people(workspace):
    assert workspace.run().ok
    return [(one["name"], one["aliases"]) for one in workspace.entities(type="person")]


@pytest.mark.parametrize(
    "label",
    ["Tavi Orrel | Quorvane", "Tavi Orrel (Quorvane)", "Quorvane - Tavi", "Quorvane | Tavi Orrel", "Tavi - Quorvane"],
)
def test_a_label_gives_a_person_and_their_employer(workspace, label):
    call(workspace, "a.vtt", label)
    call(workspace, "b.vtt", "Tavi Orrel")
    ((name, aliases),) = people(workspace)
    assert name == "Tavi Orrel" and set(aliases) <= {"Tavi"}
    assert ("Tavi Orrel", "WORKS_AT", "Quorvane") in workspace.triples()


def test_a_post_in_a_label_is_no_employer(workspace):
    call(workspace, "a.vtt", "Tavi Orrel (CFO)")
    assert people(workspace) == [("Tavi Orrel", [])] and not workspace.entities(type="organization")


def test_a_handle_in_a_label_is_that_persons(workspace):
    call(workspace, "a.vtt", "Tavi Orrel @torrel")
    call(workspace, "b.vtt", "torrel")
    assert people(workspace) == [("Tavi Orrel", ["torrel"])]


def test_a_numbered_speaker_belongs_to_one_call(workspace):
    call(workspace, "a.vtt", "Speaker 2", "Oda Brenlow", "Speaker 2")
    call(workspace, "b.vtt", "Speaker 2")
    assert sorted(name for name, _ in people(workspace)) == ["Oda Brenlow", "Speaker 2", "Speaker 2"]


@pytest.mark.parametrize("methods", [["patterns"], ["patterns", "ner"]])
def test_known_people_are_themselves_in_lower_case(workspace, methods):
    workspace.configure(methods=methods)
    workspace.write("team.md", "Present: Isbet Marlune, Tavi Orrel")
    workspace.write("2026-05-12.md", "isbet signed off on the $30k audit\n\ntavi to write the runbook by fri")
    assert workspace.run().ok
    assert [(one["src_name"], one["approved_by"], one["amount"]) for one in workspace.decisions()] == [
        ("Isbet Marlune", "Isbet Marlune", 30_000)
    ]
    if "ner" in methods:
        assert [(one["fields"]["owner"], one["fields"]["due"]) for one in workspace.tasks()] == [
            ("Tavi Orrel", "2026-05-15")
        ]


def test_a_nickname_merges_with_its_formal_name(workspace):
    call(workspace, "a.vtt", "Bill Ostrander")
    call(workspace, "b.vtt", "William Ostrander")
    assert len(people(workspace)) == 1
