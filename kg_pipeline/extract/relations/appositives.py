"""Two names and the noun that ties them: "Isbet, CTO of Quorvane", "Quorvane spokeswoman Isbet"."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from kg_pipeline.extract.blocks import Sentence
from kg_pipeline.extract.phrases import Phrase, listed_from
from kg_pipeline.extract.relations import posts
from kg_pipeline.extract.relations.clauses import possessor
from kg_pipeline.text import english


def spaced(source: str) -> re.Pattern[str]:
    """A blank stands for white space, and "_" for white space that may be missing, as around punctuation."""
    return re.compile(source.replace(" ", r"\s+").replace("_", r"\s*"))


BRACKETS = r"(?:_\([^()]{1,60}\)|_\))?"
AGE = rf"{BRACKETS}(?:_,_(?:\d\d?|[A-Z]-[A-Z][\w.]{{1,8}}))?"
TITLES = rf"(?:(?i:{'|'.join(sorted(english.TITLES))})\.? ){{0,2}}"
_PART = rf"(?:{posts.PART_OF_PLACE} ){{0,3}}"
_ADJECTIVE = (
    r"(?:[a-z-]+(?:ed|ing|al|ive|ous|ent|ic|ist|est|-run|-wing)"
    r"|state|city|county|new|small(?:er)?|larger?|giant|private)"
)
THE = rf"(?:The |the (?:{_ADJECTIVE} ){{0,2}})?(?:\S+-based )?{_PART}(?:[\"“]_)?"
COMMA = spaced(rf"_,_{TITLES}")
STOP = spaced(r"_(?:$|[,.;:()|–—]|-\s)")
REACH = 80
"""How far back a pattern looks, which keeps a long sentence linear."""

_ARTICLE = r"(?:(?:an?|the|another|one of the|now|then|formerly|previously) ){0,2}"
_APPOSITIVE = spaced(rf"{AGE}(?:_[,(–—\x5f]_|_--_| as | to be | )(?P<article>{_ARTICLE})(?P<nouns>{posts.NOUNS})")
_LINKS = [
    spaced(rf"(?:{posts.LINK}|_,_){THE}"),
    spaced(rf"{posts.LINK}(?:the )?{posts.DESCRIPTOR}{TITLES}"),
    spaced(rf"{posts.LINK}{TITLES}"),
]
_TITLE = spaced(
    rf"{BRACKETS}(?P<owns>_['’]s?)? (?P<nouns>{posts.NOUNS})\.?(?P<comma>_,)? (?:{posts.DESCRIPTOR})?{TITLES}"
)
# "Head of Sales at Quorvane" names a field, but "owner of Quorvane at the airport" does not.
_NO_FIELD = re.compile(r"(?i)(?:owner|founder|member|ceo|spokes\w+)$")
_OF = spaced(rf" (?P<link>of|for) {THE}")
_PLURAL = spaced(r"(?:_['’]s|_[\"”])? (?P<nouns>(?:[a-z]+ ){0,2}[A-Za-z-]+)(?:_,)? ")
_IN = spaced(rf" in {THE}")
_WORKPLACE = spaced(rf" (?:of|at|for|with) (?:(?!(?:who|which|that|said|was|is|to|from)\b)[\w'’&.-]+ ){{1,8}}?in {THE}")
_SPOKESPERSON = spaced(r"\b(?:spokes(?:man|woman|person)|correspondent) $")
_ITS = spaced(rf"\bits (?P<nouns>{posts.NOUNS})(?:_,)? {TITLES}$")
_FRONTED = spaced(rf"\b[Tt]he (?P<nouns>{posts.NOUNS}){posts.LINK}{THE}$")
_DESCRIBED = spaced(rf"{AGE}(?:_,_| is | was )(?:(?:an?|the|another|one of) )?(?:former )?")
_NOUNS = spaced(rf"(?:_['’]s)? (?P<nouns>{posts.NOUNS})")
_FORMER = spaced(r"(?i)\b(?:former |ex-|retired )$")
_VERB = spaced(rf" (?:{english.any_of(english.AUXILIARIES)}|said\b|says\b|[a-z]+ed\b)")
_APPOINTED = spaced(r"\b(?<!not\s)(?:named|appointed|elected|hired|promoted) $")


class Tie(NamedTuple):
    src: Phrase
    candidate: str | None
    tgt: Phrase
    ended: bool = False


def words_before(pattern: re.Pattern[str], plain: str, sentence: Sentence, name: Phrase) -> re.Match[str] | None:
    return pattern.search(plain, max(sentence.start, name.start - REACH), name.start)


def with_noun_after(plain: str, sentence: Sentence, name: Phrase, starting: dict[int, Phrase]) -> Iterator[Tie]:
    """The forms "Isbet, CTO of Quorvane" and "Isbet, a Quorvane spokeswoman"."""
    post = _APPOSITIVE.match(plain, name.end, sentence.end)
    links = [link for pattern in _LINKS if post and (link := pattern.match(plain, post.end(), sentence.end))]
    link = max((link for link in links if link.end() in starting), key=re.Match.end, default=None)
    if post and _NO_FIELD.search(post["nouns"]) and (direct := _OF.match(plain, post.end(), sentence.end)):
        link = direct if direct.end() in starting else link
    if post and link and (other := starting.get(link.end())):
        # In "According to Isbet, the CTO of Quorvane has resigned", the post is someone else's.
        is_subject = post["article"] and _VERB.match(plain, other.end, sentence.end)
        is_wished = post[0].lstrip()[0].isalnum() and not words_before(_APPOINTED, plain, sentence, name)
        if not is_subject and not is_wished and (link["link"] or "(" in post[0]):
            candidate = posts.candidate_for(post["nouns"], link["link"] or "at")
            yield Tie(name, candidate, other, bool(posts.FORMER.search(post[0])))
    elif (opening := _DESCRIBED.match(plain, name.end, sentence.end)) and (other := starting.get(opening.end())):
        post = _NOUNS.match(plain, other.end, sentence.end)
        is_doubted = "," not in opening[0] and words_before(english.DOUBT, plain, sentence, name)
        if post and not is_doubted and not _VERB.match(plain, post.end(), sentence.end):
            ended = bool(re.search(r"former|was", opening[0]))
            yield Tie(name, posts.candidate_for(post["nouns"]), other, ended)
            # "Isbet, Tavi's spokeswoman at Quorvane" and "Isbet, a Velmora delegate of Quorvane" go on to a third name.
            link = _LINKS[0].match(plain, post.end(), sentence.end)
            if link and link["link"] and (third := starting.get(link.end())):
                yield Tie(name, posts.candidate_for(post["nouns"], link["link"]), third, ended)


def with_noun_between(plain: str, sentence: Sentence, left: Phrase, right: Phrase) -> Iterator[Tie]:
    """The forms "Quorvane's CTO, Isbet", "Quorvane spokeswoman Isbet" and "the CTO of Quorvane, Isbet"."""
    if post := _TITLE.fullmatch(plain, left.end, right.start):
        # "Quorvane hired engineer Tavi" and "Kestrow will lead Redfinch" are clauses.
        is_clause = not post["owns"] and re.match(r"\w+(?:ed|s)\s|lead\b|head\b|chair\b", post["nouns"])
        is_birthplace = post["owns"] and post["nouns"] == "native"
        if not (is_clause or is_birthplace) and (not post["comma"] or _closes(plain, sentence, left, right)):
            ended = bool(posts.FORMER.search(post["nouns"]) or words_before(_FORMER, plain, sentence, left))
            yield Tie(right, posts.candidate_for(post["nouns"]), left, ended)
    elif COMMA.fullmatch(plain, left.end, right.start) and STOP.match(plain, right.end, sentence.end):
        post = words_before(_FRONTED, plain, sentence, left)
        # After a comma, the post belongs to the name before it.
        if post and not plain[max(sentence.start, post.start() - 3) : post.start()].rstrip().endswith(","):
            ended = bool(posts.FORMER.search(post["nouns"]))
            yield Tie(right, posts.candidate_for(post["nouns"], post["link"]), left, ended)


def at_a_place(plain: str, sentence: Sentence, name: Phrase, starting: dict[int, Phrase]) -> Iterator[Tie]:
    """The forms "Isbet, owner of the Tarn cafe in Essary" and "spokeswoman Isbet in Essary"."""
    post = _APPOSITIVE.match(plain, name.end, sentence.end)
    if post and post[0].lstrip()[0] == "," and post["nouns"].split()[-1] in posts.JOBS:
        link = _WORKPLACE.match(plain, post.end(), sentence.end)
        if link and (place := starting.get(link.end())):
            yield Tie(name, "?POSTED", place, bool(posts.FORMER.search(post[0])))
    elif (link := _IN.match(plain, name.end, sentence.end)) and link.end() in starting:
        is_posted = words_before(_SPOKESPERSON, plain, sentence, name)
        yield Tie(name, "?POSTED" if is_posted else None, starting[link.end()])


def with_its(plain: str, sentence: Sentence, name: Phrase) -> Iterator[Tie]:
    """The form "Quorvane praised its CTO, Isbet"."""
    post = words_before(_ITS, plain, sentence, name)
    if (
        post
        and post["nouns"].split()[-1].casefold() in posts.JOBS
        and (employer := possessor(plain, sentence, post.start()))
    ):
        yield Tie(name, posts.candidate_for(post["nouns"]), employer, bool(posts.FORMER.search(post[0])))


def sharing_a_post(plain: str, names: list[Phrase]) -> Iterator[Tie]:
    """The form "Quorvane engineers Isbet and Tavi"."""
    for n, (left, right) in enumerate(pairwise(names)):
        plural = _PLURAL.fullmatch(plain, left.end, right.start)
        noun = posts.singular(plural["nouns"]) if plural else None
        # In "Quorvane hired engineers Isbet and Tavi", only the verb says how things stand.
        if noun and not any(word.endswith(("ed", "s")) or word in english.FUNCTION_WORDS for word in noun.split()[:-1]):
            holders = listed_from(plain, names[n + 1 : n + 9], 0)
            ended = bool(posts.FORMER.search(noun))
            yield from (Tie(one, posts.candidate_for(noun), left, ended) for one in holders if len(holders) > 1)


def _closes(plain: str, sentence: Sentence, left: Phrase, right: Phrase) -> bool:
    """A name after a post and a comma holds it, unless it opens a clause: "To Quorvane's CTO, Tavi wrote…"."""
    is_fronted = plain[sentence.start : left.start].strip() in ("A", "An", "As a", "As an", "A former")
    return is_fronted or bool(STOP.match(plain, right.end, sentence.end))
