"""Web pages and rosters, from the file to the graph and the gate."""

import json

from kg_pipeline_tests.folders import QuickFolder, rule


def test_a_rule_sees_the_role_that_a_roster_gives(tmp_path):
    workspace = QuickFolder(tmp_path)
    roster = "Name;Job title;Aliases;Manager\nIsbet Marlune;CFO;Izzy;\nTavi Orrel;Intern;;Isbet Marlune\n"
    workspace.write("people/staff.csv", roster)
    workspace.write("a.md", "Isbet Marlune approved a 40% discount for Quorvane.\n")
    workspace.write("b.md", "Tavi Orrel approved a 45% discount for Velmora.\n")
    workspace.write("rules/cfo.rules", rule('percent > 0.3 and approver_role != "CFO"', "reject"))

    def outcomes():
        return {row["document"]: row["outcome"] for row in workspace.rows("decisions")}

    workspace.run()
    assert outcomes() == {"a.md": "PASS", "b.md": "REJECT"}
    assert ("Tavi Orrel", "REPORTS_TO", "Isbet Marlune") in workspace.triples()
    assert {row["model"] for row in workspace.rows("mentions") if "staff" in row["document"]} == {"roster"}
    assert [row["aliases"] for row in workspace.rows("entities") if row["name"] == "Isbet Marlune"] == [["Izzy"]]
    workspace.write("people/staff.csv", roster.replace("Intern", "CFO"))
    workspace.run()
    assert outcomes() == {"a.md": "PASS", "b.md": "PASS"}


def test_the_facts_of_a_page_reach_the_graph_with_their_method(tmp_path):
    workspace = QuickFolder(tmp_path)
    data = {"@type": "Article", "author": {"@type": "Person", "name": "Isbet Marlune", "worksFor": "Quorvane"}}
    workspace.write(
        "news.html",
        f'<meta property=og:site_name content="Velmora Post"><script type=application/ld+json>{json.dumps(data)}'
        "</script><h1>Valves</h1><p>Isbet Marlune approved the budget.",
    )
    assert workspace.run().ok
    names = workspace.names()
    assert {
        (row["method"], names[row["src"]], row["type"], names[row["tgt"]]) for row in workspace.rows("relations")
    } >= {
        ("json-ld", "Valves", "AUTHORED_BY", "Isbet Marlune"),
        ("json-ld", "Isbet Marlune", "WORKS_AT", "Quorvane"),
        ("open-graph", "Valves", "PUBLISHED_BY", "Velmora Post"),
    }
