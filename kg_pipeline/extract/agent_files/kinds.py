"""Whether an English atom states a fact, says what to do, or says what not to do."""

import re

from kg_pipeline.schema.memories import PATH_SEPARATOR, MemoryType, has_code

_CLAUSE = r"(?:^|[.:;,(—–]\s*|\s-\s+|\b(?:and|but|so|please|you|we)\s+)"
_FORBIDS = re.compile(
    rf"{_CLAUSE}(?:never|do not|don['’]?t|avoid)\b|^no\s|\b(?:must|should|shall) ?(?:not|never|n['’]t)\b"
    r"|\b(?:is|are) (?:forbidden|prohibited|banned|not allowed)\b",
    re.IGNORECASE,
)
_BAD_HEADING = re.compile(r"(?i)\W*(?:never|do not|don['’]?ts?|(?:things to )?avoid|anti-?patterns?|forbidden)\W*")
_VERBS = (
    "add always ask build call check commit consider create document ensure explain export favor favour fix follow "
    "format implement include inspect install keep maintain make mention mock open place prefer preserve push put read "
    "rebase register remove report review run set sign squash start store tag treat update use validate verify wrap "
    "write"
)
_INSTRUCTS = re.compile(
    rf"{_CLAUSE}(?:{'|'.join(_VERBS.split())})\s(?!(?:is|are|of)\b)|\b(?:must|should|needs? to|ha(?:ve|s) to)\b",
    re.IGNORECASE,
)
_COMMANDS = re.compile(r"(?:```|~~~)(?:ba|z|power)?sh(?:ell)?\b|```console|(?i:\b(?:run|install|build)\b)")


def type_of(text: str, section: str) -> MemoryType:
    prose = re.sub(r"`[^`]*`", "X", re.split(r"```|~~~", text)[0]).replace("*", "")
    if _FORBIDS.search(prose) or _BAD_HEADING.fullmatch(section.rpartition(PATH_SEPARATOR)[2]):
        return "anti_pattern"
    return "procedural" if _INSTRUCTS.search(prose) or (has_code(text) and _COMMANDS.search(text)) else "semantic"
