"""The ways of writing a date or a duration, and how far one reaches in a text. `dates` interprets their groups.

`_SIMPLE_DATE` is derived from the forms that are resolved, so the two cannot drift apart. Every repeat is bounded,
which keeps a search linear. Nothing is compiled on import.
"""

import re
from collections.abc import Iterator
from functools import cache

from kg_pipeline.text.numerals import COUNTED, ORDINAL, SPACE, UNDER_100, UNDER_1000

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")

# In this module's sources a blank stands for a short run of any white space; `_spaced` expands it.
_FULL_MONTH = "january|february|march|april|may|june|july|august|september|october|november|december"
_SHORT_MONTH = "jan|feb|mar|apr|jun|jul|aug|sept|sep|oct|nov|dec"
MONTH_NAME = f"(?:{_FULL_MONTH}|{_SHORT_MONTH})(?![a-z])"
_MONTH = rf"(?P<month>{MONTH_NAME})"
_DOT = r"(?:(?<=\b[a-z]{{3}})(?<!may)\.|(?<=sept)\.)?"
FULL_WEEKDAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
WEEKDAY_NAME = rf"(?:{FULL_WEEKDAY}|mon|tues?|weds?|thu(?:rs?)?|fri|sat|sun)\b"
_WEEKDAY = rf"(?P<weekday>{WEEKDAY_NAME})"
_ON = rf"(?:{_WEEKDAY}\.?,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_CENTURY = r"(?:19|20)\d\d"
_NOT_A_MEASURE = r"(?!\d|[.,:]\d|\s?(?:[%€£]|percent\b|(?:usd|eur|gbp|dollars|euros)\b(?!\s?\d)))"
_YEAR = rf"(?P<year>[12]\d{{3}}|['’]\d\d){_NOT_A_MEASURE}"
_FISCAL = r"(?P<fiscal>(?:fy|fiscal(?: year)?)(?: |-)?['’]?(?:\d\d){1,2})"
_OF_YEAR = rf"(?:(?:,? |[-/]| of ){_YEAR}|,? (?:of )?(?:(?P<which_year>this|next|last) year|{_FISCAL}))"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?:\s?[ap]m\b)?"
_ZONE = r"(?:z|\s?[+-]\d\d:?\d\d|\s(?:utc?|gmt|[ecmp][sd]t|ces?t))?(?:\s\((?-i:[A-Z]{2,5})\))?"
_AT = rf"(?:(?:t|,? ){_TIME}{_ZONE})?"
_STEP = "(?:(?:this |the )?(?P<which>next|coming|last|previous|past) |this )?"
_CLOCK = r"(?:noon|midday|midnight|\d\d?(?::\d\d)?\s?[ap]m|\d\d?:\d\d)(?:\s(?:utc|gmt|[ecmp][sd]?t|ces?t|bst))?\b"
DAYTIME = rf"(?:,? (?:(?:at |by )?(?:{_CLOCK}|eod|cob)|(?:morning|afternoon|evening|night)(?! of )))\b"
EDGE = (
    rf"(?:(?:eod|cob|{_CLOCK}|(?:the )?(?:end|close) of (?:(?:the )?day|business|play)),? (?:on )?|"
    r"(?:early|mid|late)(?: |-)"
    r"|(?:the )?(?:middle of |(?P<start>start|beginning)(?: |-)of(?: |-)"
    r"|(?P<end>(?:end|close|rest)(?: |-)of(?: |-)|eo[wmq] |(?:(?<=by\s)|(?<=until\s))end(?: |-))))"
)
_AFTER_EDGE = r"(?:(?<=end[-\s]of[-\s])|(?<=(?:start|close)\sof\s)|(?<=rest\sof\s)|(?<=beginning\sof\s))"
_COUNT = rf"\d{{1,4}}(?:\.\d\d?)?|half an?|another|an?|{UNDER_1000}(?: and a half)?"
LENGTH = (
    rf"(?P<count>{_COUNT})(?: |-)(?:\(\d{{1,4}}\) )?(?:calendar |more |full )?"
    r"(?P<unit>day|week|fortnight|month|quarter|year)s?(?P<and_half> and a half)?"
)

# Words that are dates only in some company. `resolve` skips these guards: its caller has said that this is a date.
_AFTER_PREPOSITION = "|".join(
    rf"(?<=\b{word}\s)" for word in ("until", "till", "through", "by", "in", "since", "from", "of", "before", "after")
)
_NOT_A_VERB = r"(?!may\s(?:i|we|you|he|she|they|it|be|not|have)\b)"
_SURELY_A_MONTH = (
    rf"(?:(?!may|march)(?=(?:{_FULL_MONTH})\b)|(?=(?-i:May|March|MARCH)\b){_NOT_A_VERB}"
    rf"|(?:{_AFTER_PREPOSITION}|(?<=mid[-\s])|(?<=early\s)|(?<=late\s))(?!jan\b|(?-i:may)\s(?:be|not|have)\b))"
)
_NOT_AN_ID = r"(?<![#$€£¥₹/])(?<![a-z\d]-)(?<!(?:usd|eur|gbp)\s)" + "".join(
    rf"(?<!\b{word}\s)" for word in ("issue", "ticket", "pr", "rfc", "port", "room", "build", "order", "invoice")
)

# (guard before, form, guard after). Where one form begins like another, the longer comes first.
_FORMS = (
    ("", rf"{_ON}(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_AT}", ""),
    ("", rf"(?P<year>{_CENTURY})(?P<month>[01]\d)(?P<day>[0-3]\d)(?:t\d{{4,6}}{_ZONE})?", ""),
    ("", rf"{_ON}(?P<left>\d\d?)(?P<mark>[-/.])(?P<right>\d\d?)[-/.](?P<year>[12]\d{{3}}){_AT}", ""),
    ("", rf"{_ON}(?P<left>\d\d?)(?P<mark>/)(?P<right>\d\d?)/(?P<year>\d\d)", r"(?!/\d)"),
    # Elsewhere it is more often a fraction or a score.
    (
        rf"(?:(?<=\b(?:since|until)\s)|(?={WEEKDAY_NAME}))",
        rf"{_ON}(?!24/7)(?P<left>\d\d?)(?P<mark>/)(?P<right>\d\d?)",
        r"(?!/\d)",
    ),
    ("", rf"{_ON}{_DAY}[-/]?{_MONTH}[-/]?(?P<year>\d{{4}}|\d\d){_AT}", ""),
    ("", rf"(?P<year>{_CENTURY})[-/]{_MONTH}[-/]{_DAY}", ""),
    ("", rf"{_ON}(?:the )?{_DAY}(?:\.? | of |-)?{_MONTH}{_DOT}{_OF_YEAR}{_AT}", ""),
    ("", rf"{_ON}{_MONTH}{_DOT} (?:the )?{_DAY}(?:{_OF_YEAR}{_AT})?", _NOT_A_MEASURE),
    (
        r"(?!\d\d? (?-i:may)\b(?! (?:at|and|or|to)\b) [a-z])",
        rf"{_ON}(?:the )?{_DAY}(?:\.? | of |-){_MONTH}",
        rf"(?!{_DOT} \d\d?(?:st|nd|rd|th)?\b(?!:|{COUNTED}){_NOT_A_MEASURE})",
    ),
    ("", rf"{_MONTH}{_DOT}{_OF_YEAR}", ""),
    (
        r"(?!(?-i:may|march)\b)",
        rf"{_ON}{_MONTH} (?:the )?(?P<nth>{ORDINAL}){_OF_YEAR}?",
        r"(?!-| (?:thing|week|half|quarter)\b)",
    ),
    ("", rf"(?:(?P<which>next|last)|this) (?!(?-i:may)){_MONTH}{_DOT} {_DAY}", _NOT_A_MEASURE),
    ("", rf"(?P<year>{_CENTURY})(?: |-)?(?:q(?P<quarter>[1-4])|h(?P<half>[12]))", ""),
    ("", rf"(?P<year>{_CENTURY})[-/](?P<month>0[1-9]|1[0-2])", r"(?![-/]\d)"),
    ("", rf"(?P<month>0?[1-9]|1[0-2])/(?P<year>{_CENTURY})", ""),
    ("", r"(?:q(?P<quarter>[1-4])|h(?P<half>[12]))(?:(?P<year>['’]\d\d)|(?P<fiscal>fy\d{2,4}))", ""),
    ("", rf"{_STEP}(?:q(?P<quarter>[1-4])|h(?P<half>[12])){_OF_YEAR}?", ""),
    ("", rf"(?:the )?(?P<quarter>last|final) quarter(?: of (?:the|this) year|(?= of ){_OF_YEAR})", ""),
    (
        "",
        rf"(?:the )?(?P<quarter>first|second|third|fourth|1st|2nd|3rd|4th)(?: |-)quarter(?:{_OF_YEAR}| of the year)?",
        "",
    ),
    ("", rf"(?:the )?(?P<half>first|second|1st|2nd) half(?:{_OF_YEAR}| of the year)", ""),
    ("", rf"(?:the )?(?P<closing>year(?: |-)?end|eoy) (?P<year>{_CENTURY})", ""),
    ("", rf"{_WEEKDAY},? (?:of )?(?P<which_week>this|next|last) week", ""),
    ("", rf"(?P<which_week>this|next|last) week,? (?:on )?(?P<weekday>{FULL_WEEKDAY})", ""),
    (
        rf"(?:(?=(?:\w{{3,8}} ){{0,2}}{FULL_WEEKDAY})|(?=(?:next|last|this) (?-i:[A-Z]))"
        rf"|(?:{_AFTER_PREPOSITION})(?!sun\b|sat\b))",
        rf"{_STEP}{_WEEKDAY}",
        "",
    ),
    (r"(?!\w{4} (?-i:may|march|mar)\b)", rf"(?:(?P<which>next|last)|this) {_MONTH}", r"(?! \d)"),
    (_SURELY_A_MONTH, _MONTH, ""),
    ("", "(?P<named_day>today|tonight|tomorrow|yesterday)", ""),
    (
        "",
        "(?:(?:the )?(?P<which>next|coming|last|previous) |this |the current )(?P<unit>week|month|quarter|year)",
        "(?! of )",
    ),
    ("", "(?:this(?: coming)?|(?P<which>next|last)) (?P<unit>week)(?P<closing>end)", ""),
    ("", rf"(?:the )?year (?P<year>{_CENTURY})", ""),
    ("", "(?:the )?(?P<unit>week|month|quarter|year)(?:['’]s)?(?: |-)?(?P<closing>end)", ""),
    ("", "(?:eo(?P<initial>[dwmqy])|cob|close of business)", ""),
    ("", _FISCAL, ""),
    (_NOT_AN_ID, f"(?P<year>{_CENTURY})", rf"{_NOT_A_MEASURE}(?![-/]\w| of (?:them|these|those)\b|{COUNTED})"),
)

# Ranges so short that one end is no date by itself. `dates` takes them apart.
_TO = "(?: (?:to|through|thru|and|[-–—]) )"
# After these words, each end is a bound of its own.
_NO_BOUND = r"(?<!from\s)(?<!between\s)(?<!valid\s)"
_SHORT_RANGES = (
    rf"{_NO_BOUND}{_MONTH}{_DOT} {_DAY}{_TO}"
    rf"(?:(?:{_MONTH}{_DOT} )?{_DAY},? {_YEAR}|{_DAY}(?=[.,;](?!\d)|$| (?:in|at) ))",
    rf"{_NO_BOUND}{_DAY} {_MONTH}{_TO}{_DAY} {_MONTH}{_DOT},? {_YEAR}",
    rf"{_MONTH}{_DOT} {_DAY}[-–]{_DAY}(?:,? {_YEAR})?{_NOT_A_MEASURE}",
    rf"{_DAY}[-–]{_DAY} (?:of )?(?!(?-i:may)){_MONTH}(?:{_DOT},? {_YEAR})?",
    rf"{_MONTH}[-–]{_MONTH}{_DOT},? {_YEAR}",
    rf"(?:q[1-4][-–]q[1-4]|h[12][-–]h[12]){_OF_YEAR}?",
    rf"{_NOT_AN_ID}{_CENTURY}[-–]{_CENTURY}{_NOT_A_MEASURE}(?![-/]\w|{COUNTED})",
)


def _spaced(source: str) -> str:
    return source.replace(" ", f"(?:{SPACE}{{1,4}})")


FORMS = tuple(_spaced(form) for _, form, _ in _FORMS)
# These two are dates only as compositions.
_DAY_ALONE = r"the \d\d?(?:st|nd|rd|th)(?=\s?(?:[^\w\s-]|$)| (?:at|and|or|so|to|if|unless|for|then|this|next|last)\b)"
_UNIT_ALONE = f"{_AFTER_EDGE}(?:the )?(?:(?:fiscal|financial) )?(?:day|week|month|quarter|year)(?! of )"
_SIMPLE_DATE = "|".join([*_SHORT_RANGES, *map("".join, _FORMS), _DAY_ALONE, _UNIT_ALONE])

# File names join the parts of a day with anything, so digits and letters mark its ends, not word boundaries.
_JOIN = r"[-_./,\s\u00a0]{0,3}"
_ANY_YEAR = rf"(?P<year>{_CENTURY})"
_TO_DAY = r"(?:\s?[-–&]\s?\d\d?(?:st|nd|rd|th)?)?"
DAYS_IN_NAMES = tuple(
    f"(?ai:{shape})"
    for shape in (
        rf"(?<!\d){_ANY_YEAR}[-_/](?P<month>\d\d?)[-_/](?P<day>\d\d?)(?!\d)",
        rf"(?<!\d){_ANY_YEAR}[-_./\s](?P<month>\d\d)[-_./\s](?P<day>\d\d)(?!\d)",
        rf"(?<![\da-f#]){_ANY_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?:t?\d{{4}}(?:\d\d)?)?(?![\da-f])",
        rf"(?<!\d)(?<!\d\.)(?P<left>\d\d?)(?P<mark>[-_./])(?P<right>\d\d?)(?P=mark){_ANY_YEAR}(?!\d)",
        rf"(?<![a-z]){_MONTH}{_JOIN}{_DAY}{_TO_DAY}(?!\d){_JOIN}{_ANY_YEAR}(?!\d)",
        rf"(?<![a-z\d#]){_DAY}{_TO_DAY}{_JOIN}(?:of{_JOIN})?{_MONTH}{_JOIN}{_ANY_YEAR}(?!\d)",
        rf"(?<!\d){_ANY_YEAR}{_JOIN}(?:(?P<month_again>\d\d){_JOIN})?{_MONTH}{_JOIN}{_DAY}(?!\d|,?\s{_CENTURY})",
    )
)

# The patterns below take in more than `dates` can resolve: the offsets, ordinals, anchors, qualifiers and alternatives
# around a date, and anchors that are no date. So "30 days after signing" is unknown, never 30 days from today.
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
    plain = re.sub(r"\(\?P<\w+>", "(?:", _spaced(source))
    return rf"(?:(?<!\w)(?<!\d[.,/:])(?=\w)(?ai-x:{plain})(?!\w))"


DATE = _embeddable(
    rf"(?:(?:(?<!\w)(?=\w)|{_JOINT})"
    rf"(?:(?:{_LEAD}){{0,4}}(?:{_SIMPLE_DATE}|(?!{_RECKONING})in {_SPAN}(?:['’]? time)?"
    rf"|{_SPAN} (?:ago|later|earlier)(?! than))"
    rf"|(?:{EDGE})?(?:{_RECKONING}){_PHRASE})(?!\w)(?:(?:{_TAIL})(?!\w)){{0,4}}){{1,4}}"
)
DURATION = _embeddable(rf"{_SPAN}(?! ago\b)(?:{_OTHERWISE})?")
_compiled = cache(re.compile)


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
