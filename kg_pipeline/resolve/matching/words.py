"""Kinds of word that English names are built from. None of them is a name."""

from functools import cache

from kg_pipeline.text.english import words

MALE, FEMALE = words("mr mister sir lord herr monsieur"), words("mrs ms miss madam madame dame lady frau")
TITLES = (
    MALE
    | FEMALE
    | words(
        "mx dr doctor prof professor rev reverend rabbi imam sheikh fr president chairman chairwoman chair chancellor "
        "premier minister secretary senator sen rep representative congressman congresswoman governor gov mayor "
        "councillor ambassador commissioner administrator attorney director ceo cto cfo coo vp officer manager founder "
        "spokesman spokeswoman coach detective inspector gen col colonel capt lt lieutenant sgt sergeant adm admiral "
        "commander emperor empress archbishop"
    )
)
DOUBTFUL_TITLES = words("general captain major judge justice king queen prince princess pope bishop chief saint st")
"""Also first names, surnames or ordinary words, so they count as titles only in what is known to be a person's name."""
GENERATIONS = words("jr sr ii iii iv")
ORDINALS = words("vi vii viii ix xi xii first second third fourth fifth")
PARTICLES = words("van von de der den del della di da du la le al el bin ibn ben ter")
LINKS = words("of and the for on in at to")

_SUFFIX_FORMS = {"incorporated": "inc", "corporation": "corp", "company": "co", "limited": "ltd", "cos": "co"}
SUFFIXES = _SUFFIX_FORMS | {
    word: word for word in words("inc corp co ltd llc llp lp plc gmbh ag sa sarl sas srl bv nv oy ab pty pvt kk spa")
}
"""Legal forms, each with its short spelling."""
DOUBTFUL_SUFFIXES = words("spa ab sa sas")
"""Also ordinary words and acronyms, so they count only in what is known to be an organisation's name."""
EVERYDAY_ACRONYMS = words("ai api cd ci cli db faq hr id ip it ml os pm pr qa sdk sla ui url ux vm")
CJK_SUFFIXES = ("株式会社", "有限会社", "合同会社", "股份有限公司", "有限责任公司", "有限公司", "주식회사")
CJK_TITLES = ("さん", "さま", "様", "氏", "先生", "女士", "님")

DESCRIPTORS = {
    "organization": words(
        "university college school academy institute group holdings industries enterprises partners associates "
        "international technologies technology systems software labs laboratories solutions services financial capital "
        "investors investments service bank insurance motor motors oil energy power electric steel mining airlines "
        "airways pharmaceuticals communications consulting magazine newspaper party club fc"
    ),
    "location": words(
        "city town village municipality state province republic kingdom island islands peninsula district region "
        "hall building centre center museum"
    ),
    "other": words("project program programme initiative movement awards award festival"),
}
"""Words that only say what kind of thing a name is, so that people often leave them out."""
GENERIC = frozenset().union(*DESCRIPTORS.values(), SUFFIXES, TITLES, DOUBTFUL_TITLES) | words(
    "act administration agency association authority board bridge bureau church commission committee conference "
    "congress council court department foundation games government house league ministry office organization "
    "organisation panel parliament press river senate society square street team union war lake mount mountain park "
    "airport county valley bay sea harbour harbor port road avenue station hospital hotel library"
)
"""Words that by themselves name nothing in particular."""
CONTRASTS = words(
    "north south east west northern southern eastern western central upper lower new old great little latin "
    "vice deputy assistant former junior senior anti non pro pre post next legacy staging prod production dev test "
    "internal external public private mobile"
)
"""A name with one of these in front is another thing: Velmora and North Velmora."""


@cache
def formal_names() -> dict[str, frozenset[str]]:
    """Every known given name, with the names that it is short for."""
    from nicknames import NickNamer

    short_forms = NickNamer().nickname_lookup
    formal: dict[str, set[str]] = {name: set() for name in short_forms}
    for name, shorts in short_forms.items():
        for short in shorts:
            # The list also pairs names that are only related, as John is with Jonathan. Those have many short forms.
            is_short = len(short) < len(name) and len(short_forms.get(short, ())) <= 3
            formal.setdefault(short, set()).update([name] if is_short else [])
    for short, name in (("bill", "william"), ("will", "william"), ("jon", "jonathan")):
        formal[short].add(name)
    return {name: frozenset(longs) for name, longs in formal.items()}
