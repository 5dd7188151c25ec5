"""The manual's examples, run as they are printed, and its links.

| block | what happens to it |
|---|---|
| toml, rules, markdown, jsonl, csv | a section's blocks are saved as a workspace, which has to load and run |
| sh | bash parses it, and each `kg` in it is run, or parsed if it needs a server |
| console | each `$ kg` is run, and has to print what is shown, where `…` stands for anything |
| python | is run |
| json, yaml | is parsed |
| cypher, sparql | are run by the tests of walking and of exporting |

Commands run in the section's own workspace if it shows a note, and otherwise in the page's copy of data/example.
The tutorial is followed from top to bottom in one folder.
"""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import click
import pytest
import yaml
from click.testing import CliRunner

from kg_pipeline import Workspace
from kg_pipeline.cli import main
from kg_pipeline.config.settings import parse_settings
from kg_pipeline.rules.examples import Example
from kg_pipeline.rules.rule import FIELDS
from kg_pipeline.schema.tables import EXPORTED, SCHEMAS
from kg_pipeline_tests.folders import QuickFolder
from kg_pipeline_tests.manual import CHECKOUT, FENCE, PAGES, files_of, sections

NEED_A_SERVER = ("kg serve", "kg ui", "kg worker", "kg mcp", "kg watch", "kg rules draft")
TUTORIAL = "docs/tutorial.md"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    path = tmp_path_factory.mktemp("manual") / "notes"
    shutil.copytree(CHECKOUT / "data/example", path, ignore=shutil.ignore_patterns(".kg"))
    notes = QuickFolder(path)
    notes.write("CLAUDE.md", "Run `make lint` before you commit.")
    notes.write("drafts/finance.rules", "")
    assert notes.run().ok
    return path


def find(words):
    """The command that `kg …` names, and its arguments."""
    command, arguments = main, words[1:]
    while isinstance(command, click.Group) and arguments and arguments[0][0].isalpha():
        assert arguments[0] in command.commands, f"there is no {' '.join(words)}"
        command, arguments = command.commands[arguments[0]], arguments[1:]
    return command, arguments


def kg(words, stdin=None):
    words = [str(Path(word).expanduser()) if word.startswith("~/") else word for word in words]
    if " ".join(words).startswith(NEED_A_SERVER):
        command, arguments = find(words)
        command.make_context("kg", arguments)
        return ""
    result = CliRunner().invoke(main, words[1:], input=stdin, catch_exceptions=False)
    assert result.exit_code == 0 or (result.exit_code == 1 and "check" in words), f"{words}: {result.output}"
    return result.stdout


def run_shell(text):
    subprocess.run(["bash", "-n"], input=text, text=True, check=True)
    for line in text.replace("\\\n", "").splitlines():
        match shlex.split(line, comments=True):
            case ["kg", *_] as words:
                kg(words)
            case ["echo", stdin, "|", "kg", *arguments]:
                kg(["kg", *arguments], stdin)
            case ["rm", name]:
                Path(name).unlink()


def run_console(text):
    for step in re.split(r"(?m)^\$ ", text)[1:]:
        line, _, shown = step.partition("\n")
        printed = kg(shlex.split(line))
        pattern = re.escape(re.sub(r"(?m)^…\n", "…", shown)).replace("…", ".*")
        assert not shown or re.fullmatch(pattern, printed, re.DOTALL), f"{line} prints:\n{printed}"


RUNNERS = {
    "sh": run_shell,
    "console": run_console,
    "python": lambda text: exec(text, {}),
    "json": json.loads,
    "yaml": yaml.safe_load,
}
OTHERS = ("toml", "rules", "markdown", "jsonl", "csv", "cypher", "sparql", "text")


def load(files, path):
    own = QuickFolder(path)
    for name, text in files.items():
        own.write(name, text)
    if "kg.toml" in files:
        parse_settings(files["kg.toml"], "kg.toml")
    if "ontology.toml" in files:
        own.check_ontology()
    if any(name.endswith("examples.toml") for name in files):
        checked = own.check_rules()
        assert checked["examples"] and not checked["warnings"]
        assert [example for example in checked["examples"] if not example["ok"]] == []
    elif any(name.endswith(".rules") for name in files):
        assert own.rules()
    if files.keys() & {"lines.jsonl", "staff.csv"}:
        report = own.run()
        assert report.ok and report.documents.added and not report.warnings


@pytest.fixture
def home(tmp_path, monkeypatch):
    # The models stay where they are, though ~ is now the test's own.
    for cache in Path.home().glob(".cache"):
        (tmp_path / ".cache").symlink_to(cache)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setattr(Workspace, "_materialize", staticmethod(QuickFolder._materialize))
    return tmp_path


def run_blocks(section):
    for language, text in section:
        assert language in (*RUNNERS, *OTHERS), f"Give this block a language that is tested:\n{text}"
        if language in RUNNERS:
            RUNNERS[language](text)


@pytest.mark.parametrize("page", [page for page in PAGES if sections(page) and page != TUTORIAL])
def test_every_example_works(page, example, home, monkeypatch):
    notes = shutil.copytree(example, home / "notes")
    for n, section in enumerate(sections(page).values()):
        if files := files_of(section):
            load(files, home / f"section-{n}")
        monkeypatch.chdir(home / f"section-{n}" if "note.md" in files else notes)
        run_blocks(section)


def test_the_tutorial_can_be_followed_in_a_folder_that_has_other_notes(home, monkeypatch):
    notes = QuickFolder(shutil.copytree(CHECKOUT / "data/example/decisions", home / "notes"))
    monkeypatch.chdir(notes.path)
    for section in sections(TUTORIAL).values():
        for name, text in files_of(section).items():
            notes.write(name, text)
        run_blocks(section)
    (decision,) = notes.decisions(about="Quorvane")
    assert (decision["outcome"], decision["review"]) == ("PASS", "accepted")


def test_every_command_option_target_and_script_that_is_named_exists():
    text = "".join(PAGES.values())
    for span in re.findall(r"`(kg [^`\n]+)`", FENCE.sub("", text)):
        command, arguments = find(span.split())
        known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        assert {word for word in arguments if word[0] == "-"} <= known | {"--help"}, span
    targets = re.findall(r"(?m)^(\w+):", (CHECKOUT / "Makefile").read_text())
    assert set(re.findall(r"(?m)(?:^|`)make ([a-z]+)", text)) <= set(targets)
    scripts = re.findall(r"\b(?:benchmarks|kg_pipeline_tests)/[\w/]+\.\w+", text)
    assert [script for script in scripts if not (CHECKOUT / script).exists()] == []


def located(path):
    return next((root / path for root in (CHECKOUT / "kg_pipeline", CHECKOUT) if (root / path).exists()), None)


def test_every_module_that_is_named_exists_and_holds_what_is_said():
    text = "".join(PAGES.values())
    paths = re.findall(r"`((?:\w+/)+\w+\.(?:py|js))`", text)
    paths += re.findall(r"`((?:\w+/)+)`", PAGES["docs/architecture.md"])
    assert [path for path in paths if not located(path)] == []
    for name, path in re.findall(r"`(\w+)` in `([\w/]+\.py)`", text):
        assert re.search(rf"(?m)^(?:def |class )?{name}\b", located(path).read_text(encoding="utf-8")), (name, path)


def test_the_folders_are_listed_in_the_order_in_which_they_may_import():
    contracts = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    folders = [layer for layer in reversed(contracts[0]["layers"]) if (CHECKOUT / "kg_pipeline" / layer).is_dir()]
    assert re.findall(r"(?m)^\| `(\w+)/` \|", PAGES["docs/architecture.md"]) == folders


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", FENCE.sub("", page.read_text(encoding="utf-8")))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = set()
    for page, text in PAGES.items():
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", text)):
            target = (CHECKOUT / page).parent / name if name else CHECKOUT / page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.add(f"{page}: {name}#{anchor}".rstrip("#"))
    assert not broken, "\n".join(sorted(broken))


def test_every_page_that_the_code_names_exists():
    patterns = ("kg_pipeline/**/*.py", "kg_pipeline/**/*.js", "benchmarks/*.py", "data/example/*.toml", ".ci/[!_]*")
    code = "".join(path.read_text(encoding="utf-8") for pattern in patterns for path in CHECKOUT.glob(pattern))
    assert set(re.findall(r"\bdocs/[\w-]+\.md", code)) <= PAGES.keys()


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if page != "README.md" and f"]({page})" not in PAGES["README.md"]] == []


def test_the_generated_pages_are_up_to_date():
    for page, text in runpy.run_path(str(CHECKOUT / "docs/generate.py"))["pages"]().items():
        assert page.read_text(encoding="utf-8") == text, "Run `make docs`."


def test_every_column_field_and_variable_is_documented():
    columns = {column for table in EXPORTED for column in SCHEMAS[table]}
    assert columns <= set(re.findall(r"\w+", PAGES["docs/exports.md"]))
    of_rules = {*FIELDS, *Example.model_fields} - {"start", "end"}
    assert of_rules <= set(re.findall(r"`(\w+)`", PAGES["docs/rules.md"]))
    code = "".join(path.read_text(encoding="utf-8") for path in CHECKOUT.glob("kg_pipeline/**/*.py"))
    assert set(re.findall(r"\bKG_[A-Z_]+[A-Z]\b", code)) <= set(re.findall(r"\w+", PAGES["docs/reference.md"]))
