"""The manual's pages, cut into sections and fenced blocks."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
PAGES = {
    str(path.relative_to(CHECKOUT)): path.read_text(encoding="utf-8")
    for path in (CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md", *sorted(CHECKOUT.glob("docs/*.md")))
}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_USUAL_FILES = {"rules": "rules/finance.rules", "markdown": "note.md", "jsonl": "lines.jsonl", "csv": "staff.csv"}


def blocks(page, language):
    return [text for tag, text in FENCE.findall(PAGES[page]) if tag == language]


def sections(page):
    """The blocks under each heading that has any, as (language, text)."""
    found, heading = {}, ""
    for match in re.finditer(rf"{FENCE.pattern}|^#+ ([^\n]+)", PAGES[page], FENCE.flags):
        if match[3]:
            heading = match[3]
        else:
            found.setdefault(heading, []).append((match[1], match[2]))
    return found


def files_of(section):
    """The blocks that are files. A comment on the first line may name the file, and in TOML has to."""
    files = {}
    for language, text in section:
        if language in ("toml", *_USUAL_FILES):
            named = re.match(r"# (\S+\.(?:rules|toml))\n", text)
            assert named or language != "toml", f"Start this block with its file's name, as in # kg.toml:\n{text}"
            name = named[1] if named else _USUAL_FILES[language]
            files[name] = files.get(name, "") + text
    return files
