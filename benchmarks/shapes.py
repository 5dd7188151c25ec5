"""Files of every format for growth.py: ordinary ones, lopsided ones, and ones past a limit."""

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterable
from datetime import date, timedelta

Files = dict[str, str | bytes | int]
"""A number is a sparse file of that many bytes."""

_SENTENCES = (
    "{name} approved a {n}% discount for Quorvane.",
    "We went over the numbers of week {n} again, and nobody had anything to add to what was said before.",
    "The second draft of part {n} is longer than the first, and has most of the figures that people asked for.",
    "{name} will send plan {n} by Friday.",
    "There was some talk of the {n} open points, most of which turned out to be the same point.",
)
_MAIL = "From: Tavi Orlo <tavi@example.com>\nDate: Tue, 12 May 2026 09:30:00 +0000\nSubject: Plan\n"
_WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def name(n: int) -> str:
    parts = ("ta", "vi", "or", "lo", "is", "bet", "mar", "lu", "ne", "quo", "ra", "vel", "mo", "zen", "ki", "dru")
    code = zlib.crc32(b"%d" % n)
    return " ".join("".join(parts[code >> at + 4 * k & 15] for k in range(4)).title() for at in (0, 16))


def said(n: int, count: int = 1) -> str:
    """No two are the same, since equal chunks are extracted once."""
    return " ".join(_SENTENCES[k % 5].format(name=name(k % 97), n=k) for k in range(n * count, (n + 1) * count))


def each(count: int, form: str, sentences: int = 1) -> str:
    return "".join(form.format(n=n, said=said(n, sentences), name=name(n)) for n in range(count))


def lines(rows: Iterable[object]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def zipped(files: dict[str, str]) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for member, text in files.items():
            archive.writestr(member, text)
    return content.getvalue()


def slack(days: int, messages: int) -> dict[str, str]:
    return {"channels.json": '[{"id": "C1", "name": "team"}]'} | {
        f"team/{date(2020, 1, 1) + timedelta(day)}.json": json.dumps(
            [{"user": "U1", "ts": f"{1.6e9 + n}", "text": said(n)} for n in range(day * messages, (day + 1) * messages)]
        )
        for day in range(days)
    }


def docx(body: str) -> bytes:
    return zipped({"word/document.xml": f"<w:document {_WORD}><w:body>{body}</w:body></w:document>"})


def pdf(pages: list[str], length: int = 792) -> bytes:
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 612 {length}] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for n, page in enumerate(pages):
        stream = zlib.compress(f"BT /F 10 Tf 12 TL 20 {length - 40} Td {page} ET".encode()).decode("latin-1")
        objects += [
            f"<< /Type /Page /Parent 2 0 R /Resources << /Font << /F 3 0 R >> >> /Contents {5 + 2 * n} 0 R >>",
            f"<< /Length {len(stream)} /Filter /FlateDecode >>\nstream\n{stream}\nendstream",
        ]
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for n, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{n} 0 obj\n{content}\nendobj\n"
    end = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF"
    return (body + table + end).encode("latin-1")


def nested_mail(depth: int) -> str:
    opening = "".join(f"Content-Type: multipart/mixed; boundary=b{n}x\n\n--b{n}x\n" for n in range(depth))
    return f"{_MAIL}{opening}\n{said(0)}\n" + "".join(f"--b{n}x--\n" for n in reversed(range(depth)))


def deep_list(depth: int) -> str:
    return "".join(f"{'  ' * level}- {said(level)}\n" for level in range(depth))


GROWING: dict[str, Callable[[int], Files]] = {
    "notes": lambda n: {f"{k}.md": f"# Note {k}\n\n{said(k, 10)}\n" for k in range(n // 10)},
    "one long note": lambda n: {"a.md": each(n // 5, "## Part {n}\n\n{said}\n\n", 5)},
    "one paragraph": lambda n: {"a.md": each(n, "{said}\n")},
    "one line": lambda n: {"a.txt": said(0, n)},
    "minified line": lambda n: {"a.md": each(2 * n, 'function f{n}(a,b){{return a[{n}]?"x":b.c_{n}*2}};')},
    "one-line heading": lambda n: {"a.md": f"# {said(0, n)}"},
    "lists 1,000 deep": lambda n: {"a.md": "\n".join([deep_list(min(n, 1000))] * max(n // 1000, 1))},
    "long table": lambda n: {"a.md": "| Owner | Action |\n|---|---|\n" + each(n, "| {name} | {said} |\n")},
    "wide table": lambda n: {"a.md": each(n // 2, "| {said} ") + "|\n" + each(n // 2, "| {said} |\n")},
    "links and tags": lambda n: {"a.md": each(n, "See [[{name}]] and [this](https://example.com/{n}) #tag{n}\n")},
    "blank space": lambda n: {"a.md": "\n" * 40 * n + f"{said(0)}{' ' * 40 * n}{said(1)}"},
    "front matter": lambda n: {"a.md": f"---\n{each(n // 2, 'key{n}: {name}' + chr(10))}---\n{said(0)}"},
    "agent file": lambda n: {"AGENTS.md": each(n, "- {said}\n")},
    "JSON Lines": lambda n: {"a.jsonl": lines({"id": k, "text": said(k, 2), "team": "a"} for k in range(n // 2))},
    "one JSON line": lambda n: {"a.jsonl": lines([{"id": "a", "text": said(0, n)}])},
    "turns": lambda n: {"a.jsonl": lines({"speaker": name(k % 5), "ts": k, "text": said(k)} for k in range(n))},
    "captions": lambda n: {"a.vtt": "WEBVTT\n\n" + each(n, "00:01.000 --> 00:02.000\n<v Tavi Orlo>{said}\n\n")},
    "Slack zip": lambda n: {"a.zip": zipped(slack(n // 20, 20))},
    "one Slack day": lambda n: {**slack(1, n)},
    "mbox": lambda n: {"a.mbox": each(n // 5, f"From a Tue May 12 09:30:00 2026\n{_MAIL}\n{{said}}\n\n", 5)},
    "one mail": lambda n: {"a.eml": f"{_MAIL}\n" + each(n, "> Quoted {n}\n{said}\n")},
    "minified HTML": lambda n: {"a.html": each(n, "<div class=c{n}><p>{said}</p><footer>{n}</footer></div>")},
    "HTML 1,000 deep": lambda n: {
        "a.html": (each(min(n, 1000), "<ul><li>{said}") + "</ul>" * 1000) * max(n // 1000, 1)
    },
    "PDF": lambda n: {"a.pdf": pdf(["".join(f"({said(k + at)})'" for k in range(50)) for at in range(0, n, 50)])},
    "one PDF page": lambda n: {"a.pdf": pdf([each(n, "({said})'")], 12 * n + 80)},
    "Word": lambda n: {"a.docx": docx(each(n, "<w:p><w:r><w:t>{said}</w:t></w:r></w:p>"))},
    "roster": lambda n: {"a.csv": "name,role,id\n" + each(n // 2, "{name},Buyer,E{n}\n")},
    ".kgignore": lambda n: {".kgignore": each(n // 2, "build{n}/*.txt\n"), "a.md": said(0)},
}
"""Each from a size, which is about its number of sentences."""

REFUSED: dict[str, Callable[[], Files]] = {
    "100 GB note": lambda: {"a.md": 100 * 10**9},
    "100 GB of JSON Lines": lambda: {"a.jsonl": 100 * 10**9},
    "100 GB mbox": lambda: {"a.mbox": 100 * 10**9},
    "100 GB PDF": lambda: {"a.pdf": 100 * 10**9},
    "JSON line of 60 MB": lambda: {"a.jsonl": lines([{"id": "a", "text": "word " * 12_000_000}])},
    "JSON 100,000 deep": lambda: {"a.jsonl": '{"id": "a", "text": "b", "c": ' + "[" * 10**5 + "]" * 10**5 + "}\n"},
    "YAML aliases": lambda: {
        "a.md": "---\na0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)) + "---\n"
    },
    "YAML 100,000 deep": lambda: {"a.md": f"---\na: {'[' * 10**5}{']' * 10**5}\n---\n"},
    "10 MB of front matter": lambda: {"a.md": "---\n" + "a: b\n" * 2_000_000 + "---\n"},
    "mail 20,000 deep": lambda: {"a.eml": nested_mail(20_000)},
    "mail header of 5 MB": lambda: {"a.eml": f"To: {'=?utf-8?q?a?= ' * 360_000}\n{_MAIL}\nHello"},
    "HTML 500,000 deep": lambda: {"a.html": "<div>" * 500_000 + "Deep"},
    "Slack zip bomb": lambda: {"a.zip": zipped(slack(1, 1) | {"team/2020-01-02.json": " " * 200_000_000})},
    "Word zip bomb": lambda: {"a.docx": docx(" " * 200_000_000)},
    "Word 100,000 deep": lambda: {"a.docx": docx("<w:ins>" * 10**5 + "</w:ins>" * 10**5)},
    "PDF bomb": lambda: {"a.pdf": pdf([f"({said(1)})'" * 2_000_000])},
    "CSV cell of 5 MB": lambda: {"a.csv": f"name,role\nTavi Orlo,{'a' * 5_000_000}\n"},
    "100 GB kg.toml": lambda: {"kg.toml": 100 * 10**9},
    "ontology 100,000 deep": lambda: {"ontology.toml": f"a = {'[' * 10**5}{']' * 10**5}\n"},
    "key of 100,000 parts": lambda: {"kg.toml": "a." * 10**5 + "a = 1\n"},
    "100 GB rule file": lambda: {"rules/a.rules": 100 * 10**9},
    "rule 100,000 deep": lambda: {
        "rules/a.rules": f'rule "a"\nwhen\n{"(" * 10**5}amount{")" * 10**5} > 1\nthen\nflag("a")\nend\n'
    },
    "100 GB .kgignore": lambda: {".kgignore": 100 * 10**9},
    "pattern of 40 stars": lambda: {".kgignore": "*a" * 40 + "b\n", "a" * 100 + ".md": "Hello"},
}
