"""One text, written in each format that can express it. A writer gives the files of a workspace."""

import html
import json
from email import message_from_bytes, policy
from email.message import EmailMessage

from kg_pipeline_tests.sources import files

SPEAKER = "Tavi Orrel"


def slack(*messages, day="2026-05-12"):
    """A message is its text, or what it has beside the usual."""
    listed = [one if isinstance(one, dict) else {"text": one} for one in messages]
    return {
        "slack/users.json": json.dumps(
            [{"id": "U1", "real_name": SPEAKER}, {"id": "U2", "real_name": "Isbet Marlune"}]
        ),
        "slack/channels.json": json.dumps([{"id": "C1", "name": "sales"}]),
        f"slack/sales/{day}.json": json.dumps(
            [{"type": "message", "user": "U1", "ts": f"{1778578200 + n}.000100"} | one for n, one in enumerate(listed)]
        ),
    }


def mail(plain=None, markup=None, subject="Plan", **headers):
    message = EmailMessage()
    usual = {"From": f"{SPEAKER} <tavi@example.com>", "Date": "Tue, 12 May 2026 09:30:00 +0000", "Subject": subject}
    for name, value in (usual | {name.replace("_", "-"): value for name, value in headers.items()}).items():
        message[name] = value
    message.set_content(*([plain] if plain is not None else [markup, "html"]))
    if plain is not None and markup:
        message.add_alternative(markup, subtype="html")
    return {"a.eml": message.as_bytes()}


def with_attachments(files, plain="See the files.", **headers):
    message = message_from_bytes(mail(plain, **headers)["a.eml"], policy=policy.default)
    for name, content in files.items():
        content = content.encode() if isinstance(content, str) else content
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message.as_bytes()


def _written(runs, **forms):
    return "".join(forms[mark].format(text) if mark else text for text, mark in runs)


def _tagged(runs):
    return _written(runs, struck="<s>{}</s>", hidden='<span style="display:none">{}</span>', raised="<sup>{}</sup>")


def _styled(runs):
    sheet = "<style>.a{text-decoration:line-through} span.b{font-size:0} .c{vertical-align:super}</style>"
    return sheet + _written(runs, **{mark: f"<span class={name}>{{}}</span>" for mark, name in _CLASSES.items()})


def _rich(runs):
    elements = [{"type": "text", "text": text, "style": {"strike": bool(mark)}} for text, mark in runs]
    blocks = [{"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": elements}]}]
    return slack({"text": "".join(text for text, _ in runs), "blocks": blocks})


_CLASSES = {"struck": "a", "hidden": "b", "raised": "c"}
_ALL = {"struck", "hidden", "raised"}
RUNS = {
    "markdown": (_ALL, lambda runs: {"a.md": _written(runs, struck="~~{}~~", hidden="<!-- {} -->", raised="[^{}]")}),
    "html in markdown": (_ALL, lambda runs: {"a.md": _tagged(runs)}),
    "json lines": (_ALL, lambda runs: {"a.jsonl": json.dumps({"id": "a", "text": _tagged(runs)})}),
    "page": (_ALL, lambda runs: {"a.html": _tagged(runs)}),
    "page with a style sheet": (_ALL, lambda runs: {"a.html": _styled(runs)}),
    "old page": (
        {"struck", "hidden"},
        lambda runs: {"a.htm": _written(runs, struck="<STRIKE>{}</STRIKE>", hidden="<FONT COLOR=WHITE>{}</FONT>")},
    ),
    "html mail": (_ALL, lambda runs: mail(markup=_tagged(runs))),
    "mail with a plain twin": (_ALL, lambda runs: mail("".join(text for text, _ in runs), _styled(runs))),
    "slack": ({"struck"}, lambda runs: slack(_written(runs, struck="~{}~"))),
    "slack blocks": ({"struck"}, _rich),
    "whatsapp": ({"struck"}, lambda runs: {"a.txt": f"5/13/26, 9:02 AM - {SPEAKER}: {_written(runs, struck='~{}~')}"}),
    "captions": (
        {"struck"},
        lambda runs: {"a.srt": f"1\n00:00:01,000 --> 00:00:04,000\n{_written(runs, struck='<s>{}</s>')}\n"},
    ),
    "word": (_ALL, lambda runs: {"a.docx": files.docx_of(files.paragraph("".join(files.run(*one) for one in runs)))}),
    "odt": (
        _ALL,
        lambda runs: {"a.odt": files.odt_of("<text:p>", *(files.odt_run(*one) for one in runs), "</text:p>")},
    ),
    "slides": (_ALL, lambda runs: {"a.pptx": files.pptx_of((6, files.slide_runs(*runs)))}),
    "pdf": (_ALL, lambda runs: {"a.pdf": files.pdf_of(files.printed_runs(*runs))}),
}
"""For each format, the marks that it has, and a writer of a line of (text, mark) pairs."""


def _html_table(rows):
    def cell(y, x):
        below = next((n for n, later in enumerate(rows[y + 1 :]) if later[x] is not None), len(rows) - y - 1)
        return "" if rows[y][x] is None else f"<td rowspan={below + 1}>{rows[y][x]}</td>"

    lines = ("".join(cell(y, x) for x in range(len(row))) for y, row in enumerate(rows))
    return f"<table><tr>{'<tr>'.join(lines)}</table>"


TABLES = {
    "page": lambda rows: {"a.html": _html_table(rows)},
    "html mail": lambda rows: mail(markup=_html_table(rows)),
    "mail with a plain twin": lambda rows: mail(
        "\n".join(" ".join(filter(None, row)) for row in rows), _html_table(rows)
    ),
    "word": lambda rows: {"a.docx": files.docx_of(files.word_table(*rows))},
    "odt": lambda rows: {"a.odt": files.odt_of(files.odt_table(*rows))},
    "slides": lambda rows: {"a.pptx": files.pptx_of((6, files.slide_table(*rows)))},
    "pdf": lambda rows: {"a.pdf": files.pdf_of(files.printed_table(*rows))},
}
"""None stands for a cell that the one above it spans."""

BOXES = {
    "markdown": lambda done, text: {"a.md": f"- [{'x' if done else ' '}] {text}"},
    "struck when done": lambda done, text: {"a.md": f"- [x] ~~{text}~~" if done else f"- [ ] {text}"},
    "text": lambda done, text: {"a.txt": f"{'☒' if done else '☐'} {text}"},
    "page": lambda done, text: {"a.html": f"<ul><li><input type=checkbox {'checked' * done}> {text}</ul>"},
    "confluence": lambda done, text: {
        "a.html": f"<ul class=inline-task-list><li class='{'checked' * done}'>{text}</ul>"
    },
    "notion": lambda done, text: {
        "a.html": "<style>.to-do-children-checked{text-decoration:line-through}</style><ul><li>"
        f"<div class='checkbox checkbox-{'on' if done else 'off'}'></div> "
        f"<span class=to-do-children-{'checked' if done else 'unchecked'}>{text}</span></ul>"
    },
    "html mail": lambda done, text: mail(markup=f"<ul><li data-checked={str(done).lower()}>{text}</ul>"),
    "word": lambda done, text: {"a.docx": files.docx_of(files.paragraph(files.word_box(done) + files.run(f" {text}")))},
    "pdf": lambda done, text: {"a.pdf": files.pdf_of(files.printed(text), annotations=[files.printed_box(done)])},
}

QUOTES = {
    "slack": lambda quoted, own: slack(f"&gt; {quoted}\n{own}"),
    "slack without a space": lambda quoted, own: slack(f"&gt;{quoted}\n{own}"),
    "slack to the end": lambda quoted, own: slack(f"{own}\n&gt;&gt;&gt;\n{quoted}"),
    "slack's shared message": lambda quoted, own: slack(
        {"text": own, "attachments": [{"is_share": 1, "text": quoted}]}
    ),
    "in quotation marks": lambda quoted, own: slack(f'The ticket has "{quoted}" in it. {own}'),
    "after who wrote it": lambda quoted, own: slack(f"{own}\nSomebody wrote:\n{quoted}"),
    "mail": lambda quoted, own: mail(f"> {quoted}\n{own}"),
    "html mail": lambda quoted, own: mail(markup=f"<blockquote>{quoted}</blockquote>{own}"),
    "mail with a plain twin": lambda quoted, own: mail(f"{quoted}\n{own}", f"<blockquote>{quoted}</blockquote>{own}"),
    "turns": lambda quoted, own: {"a.jsonl": json.dumps({"speaker": SPEAKER, "text": f"> {quoted}\n{own}"})},
    "html in turns": lambda quoted, own: {
        "a.jsonl": json.dumps({"speaker": SPEAKER, "text": f"<blockquote>{quoted}</blockquote>{own}"})
    },
    "teams": lambda quoted, own: {"a.txt": f"[9:14 AM] {SPEAKER}\n> {quoted}\n{own}"},
    "zoom": lambda quoted, own: {"a.txt": f'09:14:05 From {SPEAKER} to Everyone:\n\tReplying to "{quoted}"\n\n\t{own}'},
    "note": lambda quoted, own: {"a.md": f"{SPEAKER}: {own}\n> {quoted}"},
    "note, on one line": lambda quoted, own: {"a.md": f"{SPEAKER}: > {quoted}\n{own}"},
    "page": lambda quoted, own: {"a.html": f"{SPEAKER}: {own}<blockquote>{quoted}</blockquote>"},
}


def _each(form, name="a.txt", between="\n"):
    def write(turns):
        return {name: between.join(form.format(who=who, text=text, n=n + 10) for n, (who, text) in enumerate(turns))}

    return write


def _cues(turns):
    cues = (f"00:{n:02}:00.000 --> 00:{n:02}:09.000\n<v {who}>{text}\n" for n, (who, text) in enumerate(turns))
    return {"a.vtt": "WEBVTT\n\n" + "\n".join(cues)}


CALLS = {
    "vtt": _cues,
    "txt": _each("{who}: {text}"),
    "md": _each("{who}: {text}", "a.md", "\n\n"),
    "bold": _each("**{who}:** {text}", "a.md", "\n\n"),
    "windows": _each("{who}:\t{text}", "a.TXT", "\r\n"),
    "timed": _each("[00:{n}:00] {who}: {text}"),
    "meet's chat file": _each("00:{n}:00.000,00:{n}:03.000\n{who}: {text}\n"),
    "zoom's chat": _each("09:{n}:05 From {who} to Everyone:\n\t{text}"),
    "zoom's older chat": _each("09:{n}:05\t From  {who} : {text}"),
    "zoom's captions": _each("[{who}] 09:{n}:05\n{text}\n"),
    "teams' transcript": _each("0:{n}:0.0 --> 0:{n}:3.25\n{who}\n{text}"),
    "captions in a text file": lambda turns: {"a.txt": _cues(turns)["a.vtt"]},
    "page": _each("<p><b>{who}:</b> {text}", "a.html"),
    "word": lambda turns: {"a.docx": files.docx_of(*(files.paragraph(html.escape(": ".join(one))) for one in turns))},
    "turns": lambda turns: {"a.jsonl": "\n".join(json.dumps({"speaker": who, "text": text}) for who, text in turns)},
}
CHATS = {
    "teams": _each("[9:{n} AM] {who}\n{text}\n"),
    "teams, another day": _each("[5/13/2026 9:{n} AM] {who}\n\n{text}\n"),
    "new teams": _each("{text} by {who}\n{who}\n9:{n} AM\n\n{text}\n"),
    "slack": _each("{who}  9:{n} AM\n{text}\n"),
    "slack, on two lines": _each("{who}\n  9:{n} AM\n{text}\n"),
    "slack, in brackets": _each("{who}  [9:{n} AM]\n{text}\n", "a.md"),
    "meet": _each("{who}\n09:{n}\n{text}"),
    "zoom's window": _each("{who} to Everyone 9:{n} AM\n{text}"),
    "discord": _each("{who} — Today at 9:{n} AM\n{text}"),
    "whatsapp": _each("5/13/26, 9:{n}\u202fAM - {who}: {text}"),
    "whatsapp on an iphone": _each("\u200e[13.05.26, 09:{n}:11] {who}: {text}"),
    "otter": _each("{who}  0:{n}\n{text}\n"),
}
