from kg_pipeline_tests.folders import rule


def test_a_decision_with_no_party_belongs_to_its_document_and_concerns_its_topic(workspace):
    workspace.write("a.md", "# Weekly\n\n## 2. Launch\n\n### Decisions\n\n- Ship it now\n\n## Office\n\nRESOLVED: stay")
    workspace.run()
    ends = [(row["src_name"], row["tgt_name"]) for row in workspace.decisions()]
    assert ends == [("Weekly", "Launch"), ("Weekly", "Office")]


def test_a_closing_list_counts_nothing_twice_and_a_restatement_elsewhere_is_linked(workspace):
    minutes = "RESOLVED: ship it now\n\nACTION: Tavi to book a room\n\nIsbet approved the budget.\n\n"
    closing = "## Resolutions\n\n- [Resolution #1](#r1): ship it now\n\n## Action items\n\n- Tavi to book a room"
    workspace.write("2026-05-12.md", minutes + closing)
    workspace.write("2026-05-19.md", "Isbet approved the budget.")
    workspace.run()
    _, first, again = workspace.decisions()
    assert (first["restates"], again["restates"]) == (None, first["id"])
    assert len(workspace.tasks()) == 1


def test_dates_resolve_against_the_document_and_never_against_today(workspace):
    text = "Isbet approved 20% for Quorvane yesterday, valid for 6 months. Tavi will send the quote tomorrow."
    workspace.write("2021-03-10.md", text)
    workspace.write("undated.md", text)
    workspace.write("rules/a.rules", rule('valid_until > "2030-01-01"'))
    workspace.run()
    dated, undated = workspace.decisions()
    assert (dated["decided_at"], dated["valid_until"], dated["outcome"]) == ("2021-03-09", "2021-09-08", "PASS")
    assert (undated["decided_at"], undated["valid_until"], undated["outcome"]) == (None, None, "FLAG")
    assert [task["fields"]["due"] for task in workspace.tasks()] == ["2021-03-11", None]


def test_an_amount_that_cannot_be_read_is_flagged_and_an_absent_one_passes(workspace):
    workspace.write("a.md", "Isbet approved a few thousand dollars for Quorvane.\n\nIsbet approved release 2.1.")
    workspace.write("rules/a.rules", rule("amount > 100", "reject"))
    workspace.run()
    assert [(row["amount"], row["outcome"]) for row in workspace.decisions()] == [(None, "FLAG"), (None, "PASS")]


def test_links_find_their_documents_as_they_come_and_go(workspace):
    workspace.write(
        "team/a.md", "---\ntags: [Plan]\n---\n[[plan]], [it](../docs/Plan.md), [gone](gone.md), [[Quorvane]] #plan"
    )
    workspace.write("docs/Plan.md", "# The plan")
    workspace.run()
    own = {("a", "TAGGED", "Plan"), ("a", "IN_FOLDER", "team"), ("a", "LINKS_TO", "Quorvane")}
    assert workspace.triples() == own | {("a", "LINKS_TO", "The plan"), ("The plan", "IN_FOLDER", "docs")}
    workspace.delete("docs/Plan.md")
    workspace.run()
    assert workspace.triples() == own | {("a", "LINKS_TO", "plan")}


def test_a_patterns_end_and_the_models_name_are_one_mention(workspace):
    workspace.configure(methods=["patterns", "ner"])
    workspace.write("a.md", "Isbet Marlune works at Quorvane Industries. Quorvane Industries uses Python 3.")
    workspace.run()
    assert workspace.table("mentions").select("text", "type").rows() == [
        ("Isbet Marlune", "person"),
        ("Quorvane Industries", "organization"),
        ("Quorvane Industries", "organization"),
        ("Python 3", "other"),
    ]


def test_like_words_under_another_topic_or_in_another_state_are_no_repeat(workspace):
    workspace.write(
        "a.md",
        "## Quorvane\n\nDecision: renew at $500.\n\n- [x] Tavi to send the invoice\n\n"
        "## Hallowick\n\nDecisions:\n- Renew at $500.\n\n## Later\n\n- [ ] Tavi to send the invoice",
    )
    workspace.run()
    assert [row["tgt_name"] for row in workspace.decisions()] == ["Quorvane", "Hallowick"]
    assert [task["fields"]["status"] for task in workspace.tasks()] == ["done", "open"]


def test_a_running_documents_sections_have_their_own_dates(workspace):
    workspace.write("a.md", "# Syncs\n\n## May 12, 2026\n\nRESOLVED: stay\n\n## 2026-05-19 sync\n\nRESOLVED: go")
    workspace.run()
    assert [row["decided_at"] for row in workspace.decisions()] == ["2026-05-12", "2026-05-19"]


def test_a_title_or_a_role_in_the_text_tells_namesakes_apart(workspace):
    workspace.configure(methods=["patterns", "ner"])
    workspace.write("a.md", "We thanked Jordan. Jordan works at Hallowick. Mr. Patel thanked Mrs. Patel.")
    workspace.write("b.md", "The shipment arrived in Jordan last week.")
    workspace.run()
    found = {(row["name"], row["type"], row["mentions"]) for row in workspace.rows("entities")}
    people = {("Jordan", "person", 2), ("Mr. Patel", "person", 1), ("Mrs. Patel", "person", 1)}
    assert people | {("Jordan", "location", 1)} <= found


def test_only_leaving_for_good_ends_a_job_and_a_past_year_is_a_period(workspace):
    workspace.write("2024-01-10.md", "Ivo Brand works at Quorvane. Cara Lindo works at Quorvane.")
    workspace.write(
        "2024-06-10.md",
        "Ivo Brand left Quorvane at 5pm. Cara Lindo is leaving Quorvane on 30 June. In 2019, Ben Tarsk owned Greyling.",
    )
    workspace.run()
    names = workspace.names()
    periods = {(names[row["src"]], row["valid_from"], row["valid_until"]) for row in workspace.rows("relations")}
    assert periods == {
        ("Ivo Brand", None, None),
        ("Cara Lindo", None, "2024-06-30"),
        ("Ben Tarsk", "2019-01-01", "2019-12-31"),
    }
