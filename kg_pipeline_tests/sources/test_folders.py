def ids(workspace):
    return [document["id"] for document in workspace.rows("documents")]


def test_what_is_passed_over_is_reported_with_its_reason(workspace):
    workspace.configure(extraction='skip_tags = ["cross-project-qa"]')
    files = {
        "kept.MD": "text",
        "logo.png": "x",
        "empty.md": " \n",
        "qa.md": "---\ntags: [Cross-Project-QA]\n---\ntext",
        "stray.rules": "",
        "other/kg.toml": "",
        "other/theirs.md": "text",
        ".obsidian/hidden.md": "text",
    }
    for name, text in files.items():
        workspace.write(name, text)
    (workspace.path / "loop").symlink_to(workspace.path)
    report = workspace.run()
    assert report.ok and ids(workspace) == ["kept.MD"]
    reasons = {skipped.place: skipped.reason for skipped in report.skipped}
    assert reasons.keys() == {"logo.png", "empty.md", "qa.md", "stray.rules", "other/", "loop"}
    assert "cross-project-qa" in reasons["qa.md"] and "link" in reasons["loop"]


def test_ignore_files_work_as_in_git(workspace):
    workspace.write(".gitignore", "build/\n*.txt\n")
    workspace.write(".kgignore", "/private.md\n!keep.txt\n")
    workspace.write("team/.gitignore", "draft*\n")
    for name in ("build/a.md", "a.txt", "keep.txt", "private.md", "team/private.md", "team/draft.md", "draft.md"):
        workspace.write(name, "text")
    workspace.run()
    assert ids(workspace) == ["draft.md", "keep.txt", "team/private.md"]


def test_only_the_tags_that_the_user_names_skip_a_note(workspace):
    workspace.write("a.md", "---\ntags: test\n---\ntext")
    workspace.write("b.md", "---\ntags: draft\n---\ntext")
    workspace.run()
    assert ids(workspace) == ["a.md", "b.md"]
    workspace.configure(extraction='skip_tags = ["DRAFT"]')
    assert workspace.run().documents.removed == 1
    assert ids(workspace) == ["a.md"]


def test_sources_may_overlap_and_may_be_files(workspace):
    workspace.configure('sources = ["docs", "docs/sub/", "./one.md"]')
    for name in ("docs/sub/a.md", "one.md", "two.md"):
        workspace.write(name, "text")
    assert workspace.run().ok and ids(workspace) == ["docs/sub/a.md", "one.md"]
