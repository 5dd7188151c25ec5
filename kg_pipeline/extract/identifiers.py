"""Code identifiers in prose: `parse_invoice`, RetryPolicy, ledger.post()."""

import re

from kg_pipeline.extract.blocks import Page
from kg_pipeline.extract.phrases import CONFIDENCE
from kg_pipeline.schema.findings import Findings, Mention
from kg_pipeline.text.english import words

_IDENTIFIER = re.compile(
    r"`(?P<quoted>[@$.]{0,2}[A-Za-z_][\w./:-]{1,78}\w)(?:\(\))?`|`[^`\n]*`"
    r"|(?<![\w./@#:=-])(?:(?P<bare>[A-Za-z]\w*(?:\.\w+)*(?=\(\))|[A-Za-z][A-Za-z0-9]+(?:_[A-Za-z0-9]+)+)"
    r"|(?P<camel>[a-z]{3,}(?:[A-Z][a-z]{2,})+|(?:[A-Z][a-z]{2,}){2,}))(?![\w@/]|\.\w)"
)
# Quoted as code, but a language's words and not the name of anything.
_KEYWORDS = words(
    """true false null none nil undefined nan this self new var let const def class function return import export
    async await for while else try catch finally throw yield static void int str string bool and not with super"""
)


def find_identifiers(page: Page, found: Findings) -> None:
    for block in page.blocks:
        for match in _IDENTIFIER.finditer(page.plain, block.start, block.end):
            if (form := match.lastgroup) and match[form].casefold() not in _KEYWORDS:
                # CamelCase is as often a brand, which NER may know better.
                confidence = 0.2 if form == "camel" else CONFIDENCE
                found.mention(Mention(match[form], "code", *match.span(form), confidence))
