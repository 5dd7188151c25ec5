"""Asking for leave, and the set phrases that give or refuse it. Freer wordings are left to the model of talk."""

import re
from typing import Literal, NamedTuple

from kg_pipeline.text import english

Stance = Literal["yes", "no", "later"]


class Reply(NamedTuple):
    stance: Stance
    is_plain: bool
    """It grants or refuses in so many words, where "ok" and "+1" may answer anything."""


_OPENING = (
    r"(?:\W*(?:@\S+(?:\s+(?-i:[A-Z])\w+)?|(?:hi|hello|hey|dear|thanks|thank\s+you)(?:\s+\w+)?(?=\s*[,.!\n])|[\w.]+(?=\s*[,:]|\s+[-–—]\s)"
    r"|ah|oh|ugh|oof|grr+|sigh|hm+|lol|well|then|nice|great|cool|good|sorry|please|pls|just|so)(?!\w)){0,3}?\W*?"
)
_END = (
    r"(?=\s*(?:$|[^\w\s'’?])|\s+(?:and|but|through|until|if|as|for|from|with|on|thanks|thx|then|please|pls|go|just)\b)"
)
_GRANTS = (
    r"(?:(?:that['’]?s|it['’]?s|this\s+is|i|we)\s+)?(?:approved?|authori[sz]ed|granted|signed\s+off)(?:\s+(?:it|this|that))?"
    rf"{_END}|go\s+(?:ahead|for\s+it)|(?:fine|ok(?:ay)?|good)\s+(?:by|with)\s+me|lgtm|(?:please|pls)\s+(?:do|proceed)\b|proceed\b"
    r"|(?:you\s+have|you['’]ve\s+got)\s+my\s+(?:approval|ok|blessing|sign.?off)|green\s?light|by\s+all\s+means"
    r"|\w+\s+granted|you\s+have\s+(?:it|(?:my\s+)?authority)|:shipit:|make\s+it\s+(?:so|happen)"
    r"|no\s+objections?|good\s+to\s+go|(?:let['’]?s\s+)?(?:do|ship|book|buy|order|sign|pay|get|renew|hire|run\s+with)"
    rf"\s+(?:it|them|em|her|him)\b|go(?=\s*(?:$|[.!]))"
)
_ASSENTS = (
    r"(?:yes+|y(?=\W*$)|please(?=\W*$)|ye[sp]|yup|yeah?|ya|sure|ok(?:ay)?|k+|fine|alright|agreed|confirmed|absolutely|of\s+course|ofc|deal|sgtm"
    r"|(?:that['’]?s|that\s+is|all|sounds|looks|seems)\s+(?:fine|good|ok(?:ay)?|great|reasonable|fair)|works(?=\W*$|[,.]|\s+for)"
    r"|no\s+(?:problem|worries)|why\s+not|makes\s+sense|happy(?=\W*$|[,.]|\s+with|\s+to[.!]))\b|\+1\b|👍|✅|✔|👌|:(?:\+1|thumbsup|white_check_mark):"
)
_REFUSES = rf"(?:rejected|declined|denied|not\s+approved|vetoed){_END}"
_DISSENTS = (
    r"(?:no|nope|nah)(?!\W+all\s+good)(?=\s*(?:$|[,.!;–—-])|\s+(?:sorry|thanks|we|not|too|budget|money)\b)|(?:please\s+)?don['’]?t\b"
    r"(?!\s+(?:forget|worry|know|see|mind|love))|-1\b|👎|❌|too\s+(?:much|expensive|pricey|steep)"
)
_PUTS_OFF = r"hold\s+off|not\s+(?:now|yet|till?|until|this\s+(?:month|quarter|year))|let['’]?s\s+(?:wait|hold|park)"
_FORMS = [
    (re.compile(rf"(?i){_OPENING}(?:{phrases})"), reply)
    for phrases, reply in (
        (rf"(?:(?:{_ASSENTS})\W*){{0,2}}(?:{_GRANTS})", Reply("yes", True)),
        (_REFUSES, Reply("no", True)),
        (_PUTS_OFF, Reply("later", False)),
        (rf"(?:yeah\W+)?(?:{_DISSENTS})", Reply("no", False)),
        (_ASSENTS, Reply("yes", False)),
    )
]
_STALLS = re.compile(
    r"(?i)\b(?:but|let\s+me|lemme|(?:will|i['’]?ll)\s+(?:check|look|review|think|ask|get\s+back|take\s+a)|looking|checking"
    r"|noted|^(?:great|cool|nice|thx)\W*(?:thx|thanks)?\W*$|(?:good|nice)\s+to\s+know|maybe|first|wait|hold)\b|\?"
)
REFERS_BACK = re.compile(
    r"(?i)\b(?:approved?|signed\s+off(?:\s+on)?|okayed|rejected|declined)(?:\s+(?:it|that|this|the\s+request))?\W*$"
)
"""An act that leaves what it concerns to the words before it."""
_DENIES = re.compile(rf"(?i){english.NEGATION.pattern}|\b(?:no(?!\s+(?:problem|worries|objection))|dont|cant)\b")
_UNDOES = re.compile(r"(?i)(?:and\s+)?(?:cancel|drop|scrap|kill|decline|reject|ask|check)\b")
_TAKES_BACK = re.compile(
    rf"(?i){_OPENING}(?:(?:wait|actually|hang\s+on|on\s+(?:second\s+thoughts?|reflection))\W+(?:no+|nope|don['’]?t)(?=\s*(?:$|[^\w\s]))"
    r"|(?:actually\W+)?(?:scratch\s+that|(?:i\s+)?take\s+(?:that|it)\s+back)(?=\W*$|\W+(?:no|not|sorry|don['’]?t)\b))"
)
_OBJECTIONS = re.compile(r"(?i)\b(?:objections?|objects?|concerns?|mind|anything\s+(?:else|against)|reason\s+not)\b")
_ASKS = re.compile(
    r"(?i)\?|\b(?:(?:can|may|could|shall)\s+(?:i|we)|ok(?:ay)?\s+(?:to|if)|request(?:s|ed|ing)?|ask(?:s|ed|ing)|propos\w+"
    r"|wants?|wanna|(?:['’]d|would)\s+(?:like|love)|need(?:ed)?|approval|approve|sign.?off|go.ahead|thumbs|recommend|unless\s+you"
    r"|if\s+(?:ok|that['’]?s|you)|let\s+me\s+(?:know|have)|lmk"
    r"|(?:please|pls|kindly)\s+(?:confirm|advise|review|let)|plan(?:ning)?\s+(?:to|on))\b"
)
_ASKS_LEAVE = re.compile(
    r"(?i)\b(?:approv(?:al|e)|sign.?off|authori[sz]e|permission|(?:ok(?:ay)?\s+to|may\s+i)\s+\w+)\b"
)
_REACTIONS = {
    Reply("yes", False): r"\+1|thumbs_?up|ok|ok_hand|yes|lgtm|shipit|👍|👌",
    Reply("yes", True): r"\w*check_?mark|ballot_box_with_check|approved?|✅|✔",
    Reply("no", False): r"-1|thumbs_?down|x|no|no_entry(?:_sign)?|rejected|denied|👎|❌",
}


def reply_in(words: str) -> Reply | None:
    """What a message opens with. "Ok, let me check" and "approved?" are no answers."""
    for pattern, reply in _FORMS:
        if found := pattern.match(words[:200]):
            rest = re.split(r"(?<=[.!?])\s|\n", words[found.end() :].lstrip(" .,!"), maxsplit=1)[0]
            is_closed = words[found.end() :].startswith((".", "!"))
            is_weak = reply == ("yes", False) and (
                _STALLS.search(rest) or (not is_closed and _DENIES.search(rest[:30]))
            )
            is_weak = is_weak or (reply.stance == "yes" and _UNDOES.match(rest))
            return None if is_weak or re.match(r"[\w ]{0,20}\?", words[found.end() :]) else reply
    return None


def takes_back(words: str) -> bool:
    """Whether a message withdraws what its writer has just said."""
    return bool(_TAKES_BACK.match(words[:200]))


def is_hedged(words: str) -> bool:
    """Whether it asks, stalls or denies anything."""
    return bool(_STALLS.search(words) or _DENIES.search(words))


def reaction_to(name: str) -> Reply | None:
    """By Slack's name for an emoji, with any skin tone."""
    return next((one for one, names in _REACTIONS.items() if re.fullmatch(names, name.partition("::")[0])), None)


def asks(words: str) -> bool:
    return bool(_ASKS.search(words))


def asks_for_objections(words: str) -> bool:
    """After which "no" means yes."""
    return bool(_OBJECTIONS.search(words))


def asks_leave(words: str) -> bool:
    return bool(_ASKS_LEAVE.search(words))
