import json


def test_a_slack_folder_takes_its_names_from_its_lists_and_follows_them(workspace):
    workspace.write("s/channels.json", json.dumps([{"id": "C1", "name": "valves"}]))
    message = {"type": "message", "user": "U1", "text": "See <#C1>", "ts": "1778578200.0"}
    workspace.write("s/valves/2026-05-12.json", json.dumps([message]))
    for name in ("Isbet Marlune", "Isbet Orrel"):
        workspace.write("s/users.json", json.dumps([{"id": "U1", "real_name": name, "profile": {"real_name": name}}]))
        workspace.run()
        assert [row["text"] for row in workspace.rows("documents")] == [f"{name}: See #valves"]


def test_a_file_that_breaks_its_parser_stops_nothing_else(workspace):
    workspace.write("a.md", "Kestrow uses Redfinch.")
    workspace.write("b.eml", "From: a@example.com\nContent-Disposition: attachment; filename*=a; filename*0=b\n\nHi")
    workspace.write("c.vtt", f"WEBVTT\n\n00:01.000 --> 00:02.000\n&#{'1' * 5000};\n")
    assert [failure.place for failure in workspace.run().failures] == ["b.eml", "c.vtt"] and workspace.triples()
