"""How far a date or a duration reaches in a text.

These patterns take in more than `dates` can resolve: the offsets, ordinals, anchors, qualifiers and alternatives around
a date, and anchors that are no date. So "30 days after signing" is unknown, and never 30 days from today.
"""

import re
from collections.abc import Iterator
from functools import cache

from kg_pipeline.text.date_forms import DAYTIME, EDGE, FULL_WEEKDAY, MONTH_NAME, SIMPLE_DATE, WEEKDAY_NAME, spaced
from kg_pipeline.text.numerals import COUNTED, ORDINAL, UNDER_100, UNDER_1000

# As in `date_forms`, a blank stands for a short run of any white space, and every repeat is bounded.
_STOPS = (
    "and|or|but|so|then|to|for|with|if|unless|at|on|in|by|as|because|since|when|while|which|that|of|from|until|via"
    "|under|per|is|are|was|will|we|i|you|they"
)
_WORD = r"[\w$€£](?:[\w'’%-]|[.,/:](?=\d)){0,30}"
_PHRASE = rf"{_WORD}(?: (?:of )?(?!(?:{_STOPS})\b){_WORD}){{0,4}}"

# In "$500 a month from June" and "twice a week", it counts no time.
_RATED = "dollars|euros|pounds|usd|eur|gbp|hours|days|times|twice|once|seat|user"
_NO_RATE = r"(?<![\d%€£]\s)(?<!\dk\s)" + "".join(rf"(?<!\b{word}\s)" for word in _RATED.split("|"))
_NUMBER = (
    rf"\d{{1,4}}(?:\.\d\d?|½)?|{UNDER_1000}|half an?|(?:a )?(?:few|couple(?: of)?|dozen)|several|some|many"
    rf"|another|{_NO_RATE}an?"
)
_UNIT = rf"(?:{FULL_WEEKDAY}|(?:week|work)?day|weekend|week|fortnight|month|quarter|year|hour|night|sprint|wk|yr|mo)"
_KIND = r"(?:(?:business|working|work|trading|banking|billing|calendar|fiscal|clear|full|whole|more|further) ){0,2}"
# In a repeat, `(?<!\w)` holds only on the first pass, so every later one needs its joint.
_SPAN = (
    r"(?:(?:about|around|roughly|approximately|exactly|at least) )?"
    rf"(?:(?:(?<!\w)|,? (?:and |plus )?)(?:(?:(?<!\w)|[-–]| (?:to|or) )(?:{_NUMBER})){{1,2}}(?: and a half)?(?: |-)"
    rf"(?:\(\d{{1,4}}\) )?{_KIND}{_UNIT}s?\b(?: and a half| or (?:so|two|more|less|longer)\b)?){{1,3}}"
)
_BEYOND = "after|before|following|preceding|prior to|ahead of"
_NTH = rf"(?:the )?(?:{ORDINAL}|last|final|penultimate|next(?=\Wto\Wlast))(?:(?:(?:-| )to)?(?:-| )last)?"
_DAY_NUMBER = r"\d\d?(?:st|nd|rd|th)"
_FEAST = "easter|black|cyber|whit|palm|ash|shrove|maundy|(?-i:Good|Giving|Patch)"
SEASON = "christmas|xmas|easter|thanksgiving|holidays|spring|summer|autumn|fall|winter"
MILESTONE = "season|launch|renewal|pilot|trial|go-live|end|expiry|completion|signing|delivery|release"

# What reckons from the words after it, whether or not they are a date.
_RECKONING = (
    rf"(?:in |within )?{_SPAN}['’]? (?:{_BEYOND}|from|into|past|once|upon|beyond|short of"
    r"|(?:earlier|sooner|later) than) "
    rf"|(?:in|within) {_SPAN},? (?:as of|starting(?: on| from)?) |within \w{{1,12}} {_KIND}{_UNIT}s? of "
    rf"|(?:\d{{1,3}}[dw]|net(?: |-)?\d{{1,3}}|t\+\d\d?) (?:{_BEYOND}|from) |(?:the )?(?:\w{{3,6}} )?anniversary of "
    rf"|the {_KIND}{_UNIT} (?:{_BEYOND}) "
    rf"|{_NTH} (?:(?:\d\d?|{UNDER_100}|few) )?{_KIND}{_UNIT}s? (?:of|{_BEYOND}|in(?= the {_UNIT}\b)) "
)
_LEAD = (
    rf"{_RECKONING}|{EDGE}|{_UNIT} (?:{_BEYOND}) "
    rf"|{_NTH}(?: (?:(?:\d\d?|{UNDER_100}|few) )?{_KIND}(?:{_UNIT}|{WEEKDAY_NAME}|half|part)s? (?:of|in)| of) "
    rf"|(?:{_FEAST}) (?={FULL_WEEKDAY})|(?:{SEASON}|week \d\d?)(?: of)? (?=(?:19|20)\d\d|(?:this|next|last) year)"
    rf"|(?:the )?{FULL_WEEKDAY} (?:(?:closest|nearest)(?: to)?|on or (?:after|before)|in(?= (?:{MONTH_NAME}|q[1-4]))) "
    rf"|(?:{MONTH_NAME}|q[1-4])['’]s (?={_NTH} {_UNIT})"
    rf"|(?:the )?(?:week(?:end)?(?: \d)?|eve|morning|afternoon|evening|night|{WEEKDAY_NAME}) (?:of|commencing) "
    r"|the (?:month|quarter) of |the week (?:starting|beginning|ending) "
    rf"|(?<!for\s){_NO_RATE}(?:an?|one|two|three|[1-4]) (?:week|fortnight)s? (?:on |ago )?"
    rf"(?=(?:next |this |last )?{FULL_WEEKDAY}|today|tomorrow|yesterday)"
    rf"|(?:the (?:following|preceding|same)|(?:(?<=by\s|on\s)|(?<=until\s))that|every(?: other)?|each|any|a"
    rf"|(?:the |every )?{ORDINAL}) (?={FULL_WEEKDAY}|{MONTH_NAME}(?<!may))"
    r"|(?:this|the same) (?:time|day) (?=next|last)|(?:fiscal|fy(?: )?['’]?(?:\d\d){1,2}) (?=[qh]\d)"
    r"|(?:not before|no (?:earlier|sooner) than|(?<!expires\s)(?<!expiring\s)after|around) "
    rf"|(?:the )?{_DAY_NUMBER}? or (?=(?:the )?{_DAY_NUMBER}?(?: of)? {MONTH_NAME})"
)

_AFTER_DAY = r"(?:(?<=day|mon|tue|wed|thu|fri)|(?<=morrow)|(?<=tues|thur)|(?<=thurs))"
_AFTER_WEEKDAY = r"(?<=[nsir]day)(?<!yesterday)"
_NO_COUNT = rf"(?![\w%:]|[.,]\d|{COUNTED})"
_NUMBERED_DAY = (
    rf"(?:\d{{4}}-\d\d-\d\d|\d\d?/\d\d?(?:/\d{{2,4}})?|(?:{MONTH_NAME}\.? (?:the )?{_DAY_NUMBER}?"
    rf"|(?:the )?{_DAY_NUMBER}?(?: of)? {MONTH_NAME})(?:,? \d{{4}})?\b|(?:the )?{_DAY_NUMBER}{_NO_COUNT})"
)
_OTHERWISE = (
    r",? or [^.;!?\n]{1,60}?whichever (?:is|comes|occurs|happens) \w{1,9}| \(or "
    r"(?!earlier|sooner|before)[^()\n]{1,40}\)"
    r"|,? or (?:so(?! that)|later|after|thereafter|thereabouts|the (?:day|week|month) (?:after|before)(?! \w))\b"
    rf"|,? or (?:until|when|whenever|once|upon) {_PHRASE}"
    rf"|,? or (?:next|the(?: [a-z]{{2,20}}){{1,2}}|(?:[a-z]{{2,20}} )?(?:{MILESTONE}))(?=[.,;]|$)"
)
_TAIL = (
    rf"(?:{_AFTER_DAY}|(?<=next\sweek|this\sweek))(?:{DAYTIME})?(?:,? (?:on )?{_NUMBERED_DAY}| \({_NUMBERED_DAY}\))"
    rf"|{_AFTER_DAY} (?:week|fortnight)\b(?!-)(?: \d\d?)?"
    r"|(?<=today|orrow) in \w{1,9} (?:week|month)s?"
    rf"|{_AFTER_WEEKDAY}(?:{DAYTIME})?(?: but one| \d\d?{_NO_COUNT}(?! {MONTH_NAME})| (?:next|last)(?=[.,;!?]|$)"
    r"|,? (?:of |in )?(?:this|next|last) (?:week|month)|,? "
    r"(?:in (?!the )\w{1,9} weeks?(?:['’]? time)?|\w{1,9} weeks? from (?:now|today))"
    rf"| (?:of(?! course)|following|preceding|in(?= the {_UNIT}\b(?! of ))) {_PHRASE}| (?:after|before) "
    r"(?-i:[A-Z])[a-z]{2,}(?! [a-z]+s\b))"
    rf"|(?:(?<=the\sweek|the\syear)|(?<=the\smonth)|(?<=the\squarter)) (?:{_BEYOND}) {_PHRASE}"
    rf"|(?<=t\syear|s\syear),? (?:in|on) (?:{_NUMBERED_DAY}|{MONTH_NAME}|q[1-4])|(?<=month),? on the {ORDINAL}"
    r"|(?<=\d[snrt][tdh]),? (?:this|next|last) month| in (?:19|20)\d\d(?![\d,.]\d)"
    r"|,? (?:of |in )?(?:the (?:following|previous|next|same) (?:week|month|year)|(?:of|in) that (?:week|month|year)"
    r"|(?:the |our |their )?(?:this |next |last )?(?:fiscal year|financial year|fy))\b"
    r"|(?:,? (?:of |in )?the (?:week|month|year))? (?:after next|before last)\b"
    r"(?! (?:week|month|quarter|year|[a-z]+day))"
    r"|,? (?:\w{1,9} years? (?:from (?:now|today)|later)|in \w{1,9} years?)"
    rf"|(?: (?:plus|minus|less) |(?: )?\+(?: )?){_SPAN}"
    rf"|-ish| ish| at the earliest|(?:/|,? or (?:the )?){_DAY_NUMBER}?{_NO_COUNT}(?!(?: of)? {MONTH_NAME})"
    rf"|{_OTHERWISE}"
)
_JOINT = (
    r",? (?:and/)?or (?:(?:by|on|in|until|maybe|possibly|perhaps) )?|[-–/]|, (?=\w{3,9},? or )"
    rf"|{_AFTER_WEEKDAY} in (?=the (?:\w{{3,8}} )?week\b)"
)


def _embeddable(source: str) -> str:
    """Whole words only, with no groups to shift a host pattern's, and the same under any of its flags."""
    plain = re.sub(r"\(\?P<\w+>", "(?:", spaced(source))
    return rf"(?:(?<!\w)(?<!\d[.,/:])(?=\w)(?ai-x:{plain})(?!\w))"


DATE = _embeddable(
    rf"(?:(?:(?<!\w)(?=\w)|{_JOINT})"
    rf"(?:(?:{_LEAD}){{0,4}}(?:{SIMPLE_DATE}|(?!{_RECKONING})in {_SPAN}(?:['’]? time)?"
    rf"|{_SPAN} (?:ago|later|earlier)(?! than))"
    rf"|(?:{EDGE})?(?:{_RECKONING}){_PHRASE})(?!\w)(?:(?:{_TAIL})(?!\w)){{0,4}}){{1,4}}"
)
DURATION = _embeddable(rf"{_SPAN}(?! ago\b)(?:{_OTHERWISE})?")


@cache
def _compiled(source: str) -> re.Pattern[str]:
    return re.compile(source)


def dates_in(text: str, start: int = 0, end: int | None = None) -> Iterator[re.Match[str]]:
    """Each date, whole. A pattern that looks for one behind a word of its own could find the tail of a longer one."""
    return _compiled(DATE).finditer(text, start, len(text) if end is None else end)


def durations_in(text: str) -> Iterator[re.Match[str]]:
    return _compiled(DURATION).finditer(text)


def whole_date(text: str, start: int, end: int) -> tuple[int, int]:
    """A span, widened to take in the rest of any date or duration that it cuts."""
    left, right = max(start - 200, 0), end + 200
    for source in (DATE, DURATION):
        for found in _compiled(source).finditer(text, left, right):
            if found.start() < end and start < found.end():
                start, end = min(start, found.start()), max(end, found.end())
    return start, end
