"""What a document's structure says: its tags, its folder and its links."""

import json
import re
from pathlib import PurePosixPath
from urllib.parse import unquote

from kg_pipeline.extract.extractor import View
from kg_pipeline.schema.documents import Chunk, Document
from kg_pipeline.schema.findings import Findings, Mention, Relation
from kg_pipeline.text.markdown import lines_of, without_code
from kg_pipeline.text.markup import CODE_SPAN, COMMENT, EMBED, LINK, WIKILINK, unmarked

_HASHTAG = re.compile(r"(?<![^\s(,])#([^\W\d_][\w/-]*\w)(?![\w/-]*\.\w)")
# In a chat log, #word is a channel or a command to the bot.
_CHAT_LINE = re.compile(r"^[^<\n]{0,30}<[^\s<>]+> .*", re.MULTILINE)
_BOT_COMMAND = re.compile(
    r"(?i)(?:start|end)(?:meeting|vote)|topic|agreed|action|info|(?:un)?chair|undo|include|define|ifn?def|endif|pragma"
)
_COLOUR = re.compile(r"(?i)(?=.*\d|(.)\1\1)(?:[0-9a-f]{3}){1,2}")
_ELSEWHERE = re.compile(r"[a-zA-Z][\w+.-]*:|//")
_ATTACHMENT = re.compile(
    r"(?i).*\.(?:png|jpe?g|gif|svg|webp|avif|bmp|mp[34]|m4a|wav|mov|webm|pdf|docx|html?|csv|canvas|base|excalidraw)"
)


class Structure:
    method = "structure"
    version = "2"
    model = f"kg-structure-{version}"

    def view(self, document: Document, chunk: Chunk) -> View | None:
        return (chunk.text, chunk.lead) if re.search(r"#\w|\[\[|\]\(", chunk.text) else None

    def prepare(self) -> None:
        """Nothing to load."""

    def extract(self, view: View) -> Findings:
        text, lead = view
        prose = without_code(lines_of(f"{lead}\n{text}")[1:])
        for unseen in (CODE_SPAN, COMMENT):
            prose = unseen.sub(lambda match: " " * len(match[0]), prose)
        found = Findings()

        def relate(relation: str, mention: Mention, match: re.Match[str]) -> None:
            found.relations.append(Relation(None, relation, found.mention(mention), *match.span()))

        for tag in _HASHTAG.finditer(_CHAT_LINE.sub(lambda line: " " * len(line[0]), unmarked(prose))):
            if not _BOT_COMMAND.fullmatch(tag[1]) and not _COLOUR.fullmatch(tag[1]):
                relate("TAGGED", Mention(tag[1], "tag", *tag.span(1)), tag)
        for link in (*WIKILINK.finditer(prose), *EMBED.finditer(prose)):
            if _ATTACHMENT.fullmatch(name := link[1].partition("^")[0].strip().rstrip("\\")):
                relate("LINKS_TO", Mention(name, "attachment"), link)
            elif name:
                start = link.start(1) + link[1].index(name)
                relate("LINKS_TO", Mention(name, "wikilink", start, start + len(name)), link)
        for link in LINK.finditer(prose):
            address = link[2].strip("<>").partition("#")[0]
            if address.startswith(("http://", "https://")):
                relate("LINKS_TO", Mention(address, "url"), link)
            elif address and not _ELSEWHERE.match(address):
                relate("LINKS_TO", Mention(unquote(address), "path"), link)
        return found


def document_structure(document: Document) -> Findings:
    """The tags, the folder and the front matter's wikilinks, none of which stands in a chunk."""
    ends = [("TAGGED", Mention(tag, "tag")) for tag in document.tags]
    if document.format not in ("jsonl", "roster"):
        if (folder := PurePosixPath(document.id).parent.as_posix()) != ".":
            ends.append(("IN_FOLDER", Mention(folder, "folder")))
        for value in json.loads(document.metadata).values():
            names = (link[1].strip() for link in WIKILINK.finditer(str(value)))
            ends += [
                ("LINKS_TO", Mention(name, "attachment" if _ATTACHMENT.fullmatch(name) else "wikilink"))
                for name in names
                if name and name[0] not in "'\""
            ]
    found = Findings()
    found.relations = [Relation(None, relation, found.mention(end)) for relation, end in dict.fromkeys(ends)]
    return found
