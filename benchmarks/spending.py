"""How many purchases over a limit reach a person, in model-written chat and mail.

python benchmarks/spending.py [development|held_out] [--misses]

A case in `labels/spending_*.txt` starts with `=== KIND TRUTH AMOUNT`. A message is `N Name @PARENT +DAYSd: words`,
where `quoting` marks a mail that has no `In-Reply-To`. A reaction is `react N Name: emoji`.
"""

import argparse
import json
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from pathlib import Path
from typing import Any

from kg_pipeline import Workspace

RULE = """rule "limit"
when
    sim(relation_type, APPROVAL) > 0.4 and amount > 10000
then
    flag("Over the limit")
end
"""
_MESSAGE = re.compile(r"(?m)^(\d+) ([^:@+\n]+?)((?: (?:@\d+|\+\d+d|quoting))*): (.*)")
_Message = dict[str, Any]


def _messages(body: str) -> Iterator[_Message]:
    day = 0
    for number, name, marks, words in _MESSAGE.findall(body):
        parent, later = re.search(r"@(\d+)", marks), re.search(r"\+(\d+)d", marks)
        day = max(day, int(later[1]) if later else 0)
        reactions = re.findall(rf"(?m)^react {number} (.+?): (\S+)", body)
        yield {
            "name": name,
            "words": words.replace("\\n", "\n"),
            "parent": int(parent[1]) - 1 if parent else None,
            "quotes": "quoting" in marks,
            "at": datetime(2026, 5, 11, 9, tzinfo=UTC) + timedelta(days=day, minutes=int(number)),
            "reactions": [{"name": emoji, "users": [by]} for by, emoji in reactions],
        }


def _write_slack(folder: Path, messages: list[_Message]) -> None:
    days = defaultdict(list)
    for one in messages:
        root = one
        while root["parent"] is not None:
            root = messages[root["parent"]]
        stamps = {"ts": str(one["at"].timestamp()), "thread_ts": str(root["at"].timestamp())}
        days[one["at"].date()].append(
            {"user": one["name"], "text": one["words"], "reactions": one["reactions"]} | stamps
        )
    for day, listed in days.items():
        (folder / f"{day}.json").write_text(json.dumps(listed))


def _write_mails(folder: Path, messages: list[_Message], subject: str) -> None:
    for n, one in enumerate(messages):
        mail, body = EmailMessage(), one["words"]
        mail["From"], mail["Date"] = f"{one['name']} <someone@example.com>", one["at"]
        mail["Message-ID"], mail["Subject"] = f"<{folder.name}.{n}@example.com>", f"Re: {subject}" if n else subject
        if one["quotes"]:
            asked = messages[one["parent"] or 0]
            quoted = re.sub(r"(?m)^", "> ", asked["words"])
            body += f"\n\nOn {asked['at']:%a, %d %b %Y at %H:%M}, {asked['name']} wrote:\n{quoted}"
        elif one["parent"] is not None:
            mail["In-Reply-To"] = f"<{folder.name}.{one['parent']}@example.com>"
        mail.set_content(body)
        (folder / f"{n}.eml").write_bytes(bytes(mail))


def write_cases(root: Path, text: str) -> dict[str, tuple[str, float, str]]:
    """Each case's truth, amount and text, by the name of its folder."""
    cases, pieces = {}, re.split(r"(?m)^=== (\w+) (\w+) ([\d.]+).*\n", text)[1:]
    for n, (kind, truth, amount, body) in enumerate(zip(*[iter(pieces)] * 4, strict=True)):
        (folder := root / kind / f"case{n}").mkdir(parents=True)
        if kind == "slack":
            _write_slack(folder, list(_messages(body)))
        else:
            _write_mails(folder, list(_messages(body)), body.partition("\n")[0].removeprefix("subject: "))
        cases[folder.name] = truth, float(amount), body
    (root / "slack/channels.json").write_text(json.dumps([{"id": name, "name": name} for name in cases]))
    (root / "slack/users.json").write_text("[]")
    (root / "rules").mkdir()
    (root / "rules/limit.rules").write_text(RULE)
    (root / "kg.toml").write_text('[embeddings]\nsearch = "none"\n')
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", nargs="?", default="held_out", choices=["development", "held_out"])
    parser.add_argument("--misses", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cases = write_cases(Path(scratch), (Path(__file__).parent / f"labels/spending_{options.set}.txt").read_text())
        workspace, seen = Workspace(scratch), defaultdict(list)
        assert (report := workspace.run()).ok, report.failures
        for item in workspace.review_queue():
            if item["kind"] == "decision" or item.get("rules"):
                seen[item["document"].split("/")[1]].append(item)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for name, (truth, amount, body) in cases.items():
        flagged = [one["amount"] for one in seen[name] if one["kind"] == "decision"]
        way = "as a decision" if flagged else "in the queue" if seen[name] else "unseen"
        counts[truth].update(["cases", way] + ["with its amount"] * (amount in flagged))
        if (
            options.misses
            and way != ("as a decision" if truth == "breach" else "unseen")
            and (truth != "under" or flagged)
        ):
            found = [(one.get("method"), one.get("confidence_score"), one["text"]) for one in seen[name]]
            print(f"{truth} {amount:g}, {way}: {found}\n{body}")
    columns = "cases", "as a decision", "with its amount", "in the queue", "unseen"
    print(f"| truth | {' | '.join(columns)} |\n{'|---' * 6}|")
    for truth, count in counts.items():
        print(f"| {truth} | {' | '.join(str(count[name]) for name in columns)} |")


if __name__ == "__main__":
    main()
