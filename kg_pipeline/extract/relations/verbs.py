"""The verbs that state a relation, and what each says of its ends and its time."""

import re
from typing import Literal, NamedTuple

Time = Literal["holds", "begins", "ends", "will end", "held"]
"""A date beside a verb that begins or ends a relation is its first or last day. "held" is over, at no stated date."""


class Pattern(NamedTuple):
    type: str
    """A relation's type, a candidate, or `POST`."""
    verb: str
    src: str | None = None
    tgt: str | None = None
    common: bool = False
    """A common noun phrase may be an end, as well as a name."""
    passive: bool = False
    time: Time = "holds"


POST = "post"
"""The noun after the verb says what the relation is."""
_BE = r"(?:(?:is|are|am|['’]m)(?: (?:also|now|still|currently|no longer))?|(?:has|have) been)"
_WAS = r"(?:was|were|used to be)(?: (?:also|formerly|previously|once))?"
_HAS = r"(?:(?:has|have|had) (?:just |now |since |recently )?)?"
_EMPLOYED = r"(?:working (?:at|for)|employed (?:at|by))"
_BASED = r"(?:based|located|headquartered|situated) in"
_PART = r"(?:a )?(?:part|subsidiary|division|component) of"
_MEMBER = r"(?:a member|members) of"
UP_TO_PLACE = r"(?:[\w.,-]+ ){0,7}?(?:in|at)"
"""From "born" to the place, past a date."""
_A_PLACE = r"(?= (?:the )?(?!(?:Jan|Febr)uary|March|April|May|Ju(?:ne|ly)|August|(?:Sept|Oct|Nov|Dec)\w*ber\b)[A-Z])"
_A_POST = r"(?=(?: [\w&-]+){1,7} (?:of|at|for|with|in|from) )"
_QUIT = r"(?:stepped down|resigned|retired)"
_NOT_FOR_THE_DAY = r"(?![^.,;]{0,60}\b(?:at \d\d?(?::\d\d|\s?[ap]\.?m)|at noon|early\b(?! \w)|for (?:lunch|the day)))"
_AT_WORK = "person", "organization"
_GUILTY = (
    r"(?:(?:convicted|found guilty) (?:of|for|in)|pleaded guilty to|confessed to|admitted(?: to)?"
    r"|(?:sentenced|jailed|imprisoned|executed|serving|apologi[sz]ed) (?:[\w-]+ ){0,7}?for)"
)
_DID = rf"(?:{_GUILTY}|succeeded in|acted alone in|(?:known|famous|remembered) for|credited with|after)"
"""Before "founding", these say that it was done, as "accused of" and "thought of" do not."""
_DID_TO = r"(?:went on to|managed to|helped(?: to)?)"
NON_FINITE = re.compile(_DID.replace(" ", r"\s+") + r"\s")
_SLAYING = r"(?:murder|assassination|slaying|killing)s?"
_AND_KILLED = r"(?:(?:shot|stabbed) and (?:killed|(?:mortally|fatally) wounded)|fatally (?:shot|stabbed)|gunned down)"
_KILLED = rf"(?:{_AND_KILLED}|murdered|assassinated|killed)"
_KILLING = r"(?:(?:shooting and )?killing|murdering|assassinating|fatally shooting)"
_BY = r"(?:(?!and |but |wh)[\w.,]+ ){0,8}?by"

PATTERNS = (
    Pattern("WORKS_AT", rf"(?:works?|(?:has|have) worked) (?:at|for)|{_BE} {_EMPLOYED}", *_AT_WORK),
    Pattern("WORKS_AT", rf"(?:had )?worked (?:at|for)|{_WAS} {_EMPLOYED}", *_AT_WORK, time="held"),
    Pattern("WORKS_AT", rf"{_HAS}(?:started|began) working (?:at|for)|was hired by", *_AT_WORK, time="begins"),
    Pattern(
        "WORKS_AT", rf"{_HAS}stopped working (?:at|for)|was (?:fired|laid off) (?:by|from)", *_AT_WORK, time="ends"
    ),
    Pattern("?JOINED", rf"{_HAS}(?:re)?joined(?![^.,]{{0,80}} for )", time="begins"),
    Pattern("?POST", rf"{_HAS}(?:re)?hired(?! by)", passive=True, time="begins"),
    Pattern("?ROLE", r"(?:is|are|am|['’]m) now (?:at|with)"),
    Pattern("?LEFT", rf"{_HAS}(?:left|quit){_NOT_FOR_THE_DAY}", time="ends"),
    Pattern("?LEFT", rf"(?:is|are|am) leaving{_NOT_FOR_THE_DAY}", time="will end"),
    Pattern("?POST", rf"{_HAS}{_QUIT} from|(?:is|are|am) no longer (?:at|with)", time="ends"),
    Pattern("?BORN", rf"(?:is|was|were) born {UP_TO_PLACE}{_A_PLACE}"),
    Pattern("?KILLED", rf"{_HAS}{_KILLED}(?! by)"),
    Pattern("?KILLED", rf"(?:(?:was|had been) )?(?:{_KILLED}|slain|shot (?:dead|to death)) {_BY}", passive=True),
    Pattern("?KILLED", rf"{_DID} {_KILLING}|{_DID_TO} (?:kill|murder|assassinate)"),
    Pattern("?KILLED", rf"{_GUILTY} the (?:[\w-]+ ){{0,5}}?{_SLAYING} of"),
    Pattern("?KILLED", rf"{_GUILTY}(?=(?: [A-Z][\w.]*){{1,4}}\s?['’]s (?:\d+ )?{_SLAYING}\b)"),
    Pattern("?KILLED", r"used to (?:kill|murder|assassinate)"),
    Pattern("?SHOT", r"used to shoot"),
    Pattern("?SHOT", rf"{_HAS}shot(?: and wounded)?(?! by)|{_DID} shooting"),
    Pattern("?SHOT", rf"was shot (?:and wounded )?{_BY}", passive=True),
    Pattern("?ROLE", r"(?:covers|(?:has|have) covered|teaches) (?:[\w-]+ ){0,4}?(?:for|at)|(?:writes|speaks) for"),
    Pattern("?HEADS", r"runs(?! on)|directs|commands|is in charge of"),
    Pattern("?RESIDENT", r"resides in|(?:has|have) (?:moved to|settled in)"),
    Pattern("?FROM", r"(?:is|are|am|['’]m|comes?|hails?) (?:originally )?from"),
    Pattern("?INSIDE", r"(?:is|lies|stands) in"),
    Pattern("?NATIVE", r"grew up in|was (?:raised|brought up) in"),
    Pattern("WORKS_ON", rf"(?:works?|{_HAS}worked) on|(?:{_BE}|was|were) working on", "person"),
    Pattern("WORKS_ON", rf"{_HAS}stopped working on", "person", time="ends"),
    Pattern("WORKS_WITH", rf"(?:works?|partners?|{_HAS}(?:worked|partnered)) with"),
    Pattern("REPORTS_TO", r"reports? to", "person", "person"),
    Pattern("MEMBER_OF", rf"{_BE} {_MEMBER}|(?:sits?|serves?) on"),
    Pattern("MEMBER_OF", rf"{_WAS} {_MEMBER}|served on", time="held"),
    Pattern("PART_OF", rf"{_BE} {_PART}|belongs? to", common=True),
    Pattern("PART_OF", rf"{_WAS} {_PART}|belonged to", time="held"),
    Pattern("PART_OF", r"consists of|comprises|is made up of", passive=True),
    Pattern("LOCATED_IN", rf"{_BE} {_BASED}|(?:lives?|(?:has|have) lived) in", None, "location"),
    Pattern("LOCATED_IN", rf"{_WAS} {_BASED}|lived in", None, "location", time="held"),
    Pattern("DEPENDS_ON", rf"depends? (?:up)?on|rel(?:y|ies) on|requires?|{_BE} dependent on", common=True),
    Pattern("DEPENDS_ON", r"depended (?:up)?on|relied on"),
    Pattern("DEPENDS_ON", rf"{_BE} required by", common=True, passive=True),
    Pattern("USES", rf"uses?|runs? on|{_BE} (?:using|built (?:on|with)|powered by|written in)", common=True),
    Pattern("USES", rf"{_HAS}used(?! (?:to|by)\b)|was (?:built (?:on|with)|written in)"),
    Pattern("USES", rf"{_HAS}(?:stopped using|(?:migrated|moved) (?:off|away from))", time="ends"),
    Pattern("USES", rf"{_BE} used by", common=True, passive=True),
    Pattern("MANAGES", rf"{_HAS}(?:took|taken) over(?! as| from)", "person", time="begins"),
    Pattern("MANAGES", rf"{_HAS}handed (?:over|off)(?! to)", "person", time="ends"),
    Pattern("MANAGES", r"manages?|leads?|heads?|chairs?", "person", common=True),
    Pattern("MANAGES", rf"{_HAS}(?:managed(?! to)|led|headed|chaired)", "person"),
    Pattern("MANAGES", rf"{_DID} (?:managing|leading|chairing)|{_DID_TO} (?:manage|lead|head|chair)", "person"),
    Pattern("MANAGES", rf"{_BE} (?:managed|led|headed|run) by", None, "person", common=True, passive=True),
    Pattern("MANAGES", rf"{_WAS} (?:managed|led|headed|run) by", None, "person", passive=True),
    Pattern("OWNS", r"owns?|(?:has|have) owned", common=True),
    Pattern("OWNS", r"owned", time="held"),
    Pattern("OWNS", rf"{_BE} owned by|['’]s owner is", common=True, passive=True),
    Pattern("OWNS", rf"{_WAS} owned by", passive=True, time="held"),
    Pattern("MAINTAINS", r"maintains?", common=True),
    Pattern("MAINTAINS", rf"{_HAS}maintained"),
    Pattern("MAINTAINS", rf"{_BE} maintained by", common=True, passive=True),
    Pattern("FOUNDED", rf"(?:co-)?founded(?! by)|{_DID} (?:co-)?founding|{_DID_TO} (?:co-)?found", *_AT_WORK),
    Pattern("FOUNDED", r"was (?:co-)?founded (?:in \d{4} )?by", "organization", "person", passive=True),
    Pattern("ACQUIRED", rf"{_HAS}acquired(?! by)|{_DID} acquiring|{_DID_TO} acquire", "organization", "organization"),
    Pattern("ACQUIRED", r"(?:was|has been) acquired by", "organization", "organization", passive=True),
    Pattern("MAKES", r"makes|manufactures|produces|builds|sells", common=True),
    Pattern("SUPPLIES", r"supplies"),
    Pattern("PAYS", r"pays?"),
    Pattern("REPLACES", r"replaces|replaced|supersedes"),
    Pattern("COMPETES_WITH", r"competes? with"),
    Pattern("NAMED", rf"{_BE} (?:code-?named|also known as)", common=True),
    Pattern("IS_A", rf"{_BE}(?= (?:an?|the|our) )", common=True),
    Pattern("HAS_A", r"(?:has|have)(?= an? )", common=True),
    Pattern(POST, rf"(?:{_BE}|(?:works?|serves?) as){_A_POST}"),
    Pattern(POST, rf"(?:became|was (?:named|appointed|elected)(?: as)?){_A_POST}", time="begins"),
    Pattern(POST, rf"{_HAS}{_QUIT} as{_A_POST}", time="ends"),
    Pattern(POST, rf"(?:{_WAS}|(?:worked|served) as){_A_POST}", time="held"),
)
VERB = re.compile(
    r"(?:(?<![\w'’-])(?=[a-z])|(?=['’]))(?:"
    + "|".join(f"({pattern.verb})".replace(" ", r"\s+") for pattern in PATTERNS)
    + r")(?![\w'’-])"
)
"""Group n is the verb of pattern n, counted from 1."""
