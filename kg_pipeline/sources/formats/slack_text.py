"""The words of a Slack message, from its text, its blocks and its attachments."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from kg_pipeline.sources.marks import Cell, table

Entry = dict[str, Any]
SHARED = {"is_share", "is_msg_unfurl"}
"""Keys of an attachment that is another message."""

_LINK = re.compile(r"<((?:[@#!]|[\w+.-]+:)[^<>|]+)(?:\|([^<>]*))?>")
_CODE = re.compile(r"\n?```\n?(.+?)\n?```\n?", re.DOTALL)
_QUOTED_TO_THE_END = re.compile(r"(?ms)^(?:>|&gt;){3} ?(.*)")
_FIELD = re.compile(r"\*?([^\n*:]{1,40}):?\*?:?\n(?=[^\n]+$)")
# A button's label is what somebody may yet answer.
_CONTROLS = re.compile(r"actions|input|image|button|overflow|\w+_select|\w*picker|checkboxes|radio_buttons")


def words_of(message: Entry) -> str:
    """Still in Slack's own markup."""
    is_app = bool(message.get("bot_id") or message.get("app_id") or message.get("subtype") == "bot_message")
    parts = list(_both(message.get("text") or "", message.get("blocks") or [], is_app))
    for file in message.get("files") or filter(None, [message.get("file")]):
        if name := file.get("name") or file.get("title"):
            parts.append(f"[file: {name}]")
    for attached in message.get("attachments") or []:
        # An app speaks through attachments. A link's preview and a shared message are someone else's words.
        if is_app and not attached.keys() & {"from_url", "original_url", *SHARED}:
            said = [attached.get(key) for key in ("pretext", "title", "text")]
            said += (f"{one.get('title', '')}: {one.get('value', '')}" for one in attached.get("fields") or [])
            said += map(_block, attached.get("blocks") or [])
            parts += said if any(said) else [attached.get("fallback")]
        elif name := attached.get("title") or attached.get("from_url"):
            parts.append(f"[attachment: {name}]")
    return "\n".join(filter(None, parts))


def as_markdown(text: str, names: Mapping[str, str]) -> str:
    def shown(link: re.Match[str]) -> str:
        target, label = link.groups("")
        if target[0] in "@#":
            return target[0] + (names.get(target[1:]) or label or target[1:])
        if target[0] == "!":
            return label or f"@{target[1:]}"
        address = target.removeprefix("mailto:")
        return address if label in address else f"{label} ({address})"

    text = _QUOTED_TO_THE_END.sub(lambda rest: _quoted(rest[1]), text)
    # Slack's code fences need no line of their own, and its quotations no space.
    text = re.sub(r"(?m)^&gt;(?=\S)", "> ", _CODE.sub(r"\n```\n\1\n```\n", _LINK.sub(shown, text)))
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _both(text: str, blocks: list[Entry], is_app: bool) -> Iterator[str]:
    """A person's blocks repeat their text. An app's text is a notification, which may say less than they do or more."""
    shown = "\n".join(filter(None, map(_block, blocks)))
    is_typed = not is_app and all(block.get("type") == "rich_text" for block in blocks)
    has_lost_marks = any(mark in shown and mark not in text for mark in ("~", "&gt;"))
    if not has_lost_marks and text and (is_typed or _letters(shown) in _letters(text)):
        yield text
    else:
        yield from [shown] if is_typed or _letters(text) in _letters(shown) else [text, shown]


def _letters(text: str) -> str:
    return re.sub(r"&\w+;|[\W_]", "", text).casefold()


def _block(block: Entry) -> str:
    inner = block.get("elements") or []
    match kind := block.get("type") or "":
        case "rich_text_section":
            return "".join(map(_inline, inner)).strip("\n")
        case "rich_text_quote":
            return _quoted("".join(map(_inline, inner)).strip("\n"))
        case "rich_text_preformatted":
            return f"```{''.join(map(_inline, inner))}```"
        case "rich_text_list":
            return "\n".join(f"{'  ' * min(block.get('indent') or 0, 8)}• {_block(item)}" for item in inner)
        case "table":
            return table([Cell(_block(cell or {})) for cell in row] for row in block.get("rows") or [])
    if _CONTROLS.fullmatch(kind):
        return ""
    text = block.get("text") or ""
    fields = (_FIELD.sub(r"\1: ", _block(field), count=1) for field in block.get("fields") or [])
    return "\n".join(filter(None, [text if isinstance(text, str) else _block(text), *fields, *map(_block, inner)]))


def _inline(element: Entry) -> str:
    words = str(element.get("text") or "").replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    match element.get("type"):
        case "user" | "channel" as kind:
            words = f"<{'@' if kind == 'user' else '#'}{element[f'{kind}_id']}>"
        case "link":
            words = f"<{element['url']}|{words}>"
        case "emoji":
            words = f":{element['name']}:"
        case "broadcast":
            words = f"<!{element['range']}>"
        case "date":
            words = str(element.get("fallback") or "")
    style = element.get("style") or {}
    mark = "~~" if style.get("strike") else "`" if style.get("code") else ""
    return re.sub(r"\S(?:.*\S)?", lambda line: f"{mark}{line[0]}{mark}", words) if mark else words


def _quoted(text: str) -> str:
    return "\n".join(f"&gt; {line}" for line in text.split("\n"))
