"""The English words that the patterns lean on."""

import re


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DETERMINERS = words("a an the our their its his her my your another this that these those some several one two three")
PREPOSITIONS = words(
    """about above across after against along among around as at before behind below beside between beyond by despite
    during except for from in inside instead into like near of off on onto out outside over per since than through
    throughout till to toward towards under unlike until up upon versus via vs with within without"""
)
AUXILIARIES = words(
    """am is are was were be been being has have had do does did will would shall should can cannot could may might must
    got gets get"""
)
ADVERBS = words(
    """actually again all almost already also always anyway both currently directly earlier eventually finally first
    formally fully heavily here however indeed instead internally just later mainly meanwhile mostly never not now
    officially often once only otherwise personally previously primarily quickly rather really recently soon still then
    there anymore therefore thus together too unanimously usually verbally very well yet"""
)
FUNCTION_WORDS = (
    DETERMINERS
    | PREPOSITIONS
    | AUXILIARIES
    | ADVERBS
    | words(
        """i we you he she it they me us him them who whom whose which what when where why how whether if unless because
        although though while whereas so and or but nor no yes yeah yep ok okay oh ah hi hello hey thanks thank please
        sorry maybe perhaps probably possibly everyone everybody someone somebody anyone anybody nobody none nothing
        something anything everything each every any either neither many much more most few less other others such same
        let lets today tomorrow yesterday tonight next last fyi btw imo imho afaik tbd n/a etc e.g i.e don doesn didn
        won isn aren wasn weren hasn haven hadn wouldn shouldn couldn sure dear given assuming suppose haha hahaha hehe
        lol hmm ew wow oops cool nice iirc otoh tbc aob toc wdyt various"""
    )
)
ABBREVIATED_TITLES = words("mr mrs ms mx dr prof gov sen rep rev capt lt sgt col adm")
TITLES = (ABBREVIATED_TITLES - {"rep", "rev", "col", "adm", "gov", "sen", "lt"}) | words(
    """professor sir dame ceo cto cfo coo cio ciso cmo vp svp evp president director chair chairman chairwoman
    spokesman spokeswoman spokesperson senator governor mayor"""
)
SUFFIX = re.compile(r"Inc|Corp|Co|Ltd|Bros|Jr|Sr")
"""Abbreviations that end a name, and keep their full stop."""
REGION = re.compile(
    r"(?:[A-Z]\.){1,2}[A-Z]\.?|(?:Ala|Ariz|Ark|Calif|Colo|Conn|Del|Fla|Ga|Ill|Ind|Kan|Ky|La|Md|Mass|Mich|Minn|Miss|Mo"
    r"|Mont|Neb|Nev|Okla|Ore|Pa|Tenn|Tex|Va|Vt|Wash|W\.Va|Wis|Wyo)\.?"
)
"""How an address abbreviates its state or country."""
NAME_HEADS = words(
    """Academy Agency Airport Army Association Bank Battle Board Bridge Bureau Castle Center Centre Church College
    Commission Committee Company Council County Court Department Depot District Embassy Empire Foundation Group Hall
    Hospital Hotel House Institute Island Isle Kingdom Lake League Library Ministry Museum Navy Observatory Office Park
    Party Republic River Road School Society Square Station Street Theater Theatre Tower Union University Valley"""
)
"""Nouns that are part of the name beside them, and no name alone."""
CALENDAR = re.compile(
    r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|may|june|july|august|september|october"
    r"|november|december|feb|apr|aug|sept?|oct|nov|dec|q[1-4]|h[12]|fy\d*|eo[dwmqy]|utc|gmt|[cep][sd]?t|[ap]m"
    r"|usd|eur|gbp|chf|jpy|cad|aud"
)

# What someone takes on to do after a conversation.
WORK_VERBS = words(
    """add address announce arrange ask assign audit book build bump call cancel change check circulate clarify clean
    close collect comment compile complete configure confirm connect contact coordinate create deliver deploy design
    distribute document draft email ensure escalate evaluate explore figure file finalise finalize find finish fix
    follow forward gather handle implement inform install interview investigate invite land lead look mail make merge
    migrate move notify open order organise organize own pay ping plan post prepare present propose provide publish push
    put raise reach rebase refund release remind remove renew reply report request research respond review revise
    rewrite roll run schedule send set share ship sign submit summarise summarize sync take talk test track triage
    update upgrade upload verify visit work write"""
)
VERBS = WORK_VERBS | words(
    """accept adopt agree allow apply approve attempt avoid bring buy choose come consider continue decide decline defer
    define delete deny deprecate discuss drop enable extend get give go grant help hire hold include keep know launch
    leave link mark meet need note offer pick postpone read refer reject remain remember rename replace require return
    say see seem show speak spend purchase allocate appoint amend elect renew start stay stop support switch tell think
    try turn use wait want watch"""
)

# Words that start a sentence or label a line, capitalised, without being anybody's name.
_COMMON_WORDS = VERBS | words(
    """absent abstract account action agenda aim alternative amount answer apologies approach approval area argument
    assignee attendee audio author background bad benefit blocker body budget bug case category cause cc channel client
    code con concern conclusion consensus consequence content context cost count current customer data date day deadline
    default demo detail difference discount doc driver due duration edit editor effort end error estimate event example
    fact feature feedback field final focus format general goal good great guest hint host idea impact important info
    input issue item key kind label language level limit line list location log main meeting member minor minute model
    month motion name new news notes number objective old online option outcome output overall overview owner page part
    participant path people person phase phone place point policy poll price priority pro problem process product
    progress project proposal proposed ps purpose question quote rationale re reason recap reference regrets related
    remote reminder repo repository resource response result reviewer right risk role room rule scope scribe second
    section sent service size slide source spec stage state status step subject summary tag target task team term text
    theme thing ticket time timeline tip title tl todo tool topic total type url usage user value venue version via
    video vote way web website week year accepted agreed approved authorised authorized added changed closed decided
    declined deferred denied done escalated fixed granted moved opened postponed refunded rejected removed resolved ayes
    nays met lunch break coffee seconded signed started updated valid effective expires looks sounds"""
)
_COMMON_ENDING = re.compile(r"[a-z]{3,}(?:tion|sion|ment|ness|ity|ally|ously|ively|ately|ently|ingly|ful|able)")

DOUBT = re.compile(
    r"\b(?:if|unless|whether|suppos(?:e|ing)|assum(?:e|ing)|imagine|maybe|perhaps|possibly|probably|hopefully|in case"
    r"|hypothetically|let['’]?s say|for example|e\.g|allegedly|wish|hope|doubt|wonder|unsure|unclear|guess|think)\b",
    re.IGNORECASE,
)
NEGATION = re.compile(r"\b(?:not|never|no longer|cannot|nobody|no one|neither)\b|n['’]t\b", re.IGNORECASE)

# The commoner countries and states. No country lies in another, so two side by side are a list.
_LISTED = """
Afghanistan, Albania, Algeria, Angola, Argentina, Armenia, Australia, Austria, Azerbaijan, Bahrain, Bangladesh, Belarus,
Belgium, Bolivia, Botswana, Brazil, Britain, Bulgaria, Cambodia, Cameroon, Canada, Chile, China, Colombia, Costa Rica,
Croatia, Cuba, Cyprus, Czechia, Denmark, Ecuador, Egypt, Estonia, Ethiopia, Finland, France, Germany, Ghana, Greece,
Guatemala, Honduras, Hungary, Iceland, India, Indonesia, Iran, Iraq, Ireland, Israel, Italy, Jamaica, Japan, Jordan,
Kazakhstan, Kenya, Korea, Kuwait, Latvia, Lebanon, Libya, Lithuania, Luxembourg, Malaysia, Malta, Mexico, Moldova,
Mongolia, Morocco, Mozambique, Myanmar, Namibia, Nepal, Netherlands, New Zealand, Nicaragua, Nigeria, Norway, Oman,
Pakistan, Panama, Paraguay, Peru, Philippines, Poland, Portugal, Qatar, Romania, Russia, Rwanda, Saudi Arabia, Senegal,
Serbia, Singapore, Slovakia, Slovenia, South Africa, South Korea, Spain, Sri Lanka, Sudan, Sweden, Switzerland, Syria,
Taiwan, Tanzania, Thailand, Tunisia, Turkey, UAE, Uganda, UK, U.K., Ukraine, United Kingdom, United States, Uruguay, US,
U.S., USA, Uzbekistan, Venezuela, Vietnam, Yemen, Zambia, Zimbabwe
"""
COUNTRIES = frozenset(" ".join(name.split()) for name in _LISTED.split(","))

_DIVISIONS = """
Alabama, Alaska, Alberta, Arizona, Arkansas, British Columbia, California, Colorado, Connecticut, Delaware, Florida,
Georgia, Hawaii, Idaho, Illinois, Indiana, Iowa, Kansas, Kentucky, Louisiana, Maine, Manitoba, Maryland, Massachusetts,
Michigan, Minnesota, Mississippi, Missouri, Montana, Nebraska, Nevada, New Hampshire, New Jersey, New Mexico,
New South Wales, North Carolina, North Dakota, Nova Scotia, Ohio, Oklahoma, Ontario, Oregon, Pennsylvania, Quebec,
Queensland, Rhode Island, Saskatchewan, South Carolina, South Dakota, Tennessee, Texas, Utah, Vermont, Virginia,
West Virginia, Wisconsin, Wyoming
"""
STATES = frozenset(" ".join(name.split()) for name in _DIVISIONS.split(","))
"""States and provinces that end an address. New York and Washington are as often cities."""


def is_common(word: str) -> bool:
    word = word.casefold()
    singular = word.removesuffix("s")
    return (
        word in FUNCTION_WORDS
        or word in _COMMON_WORDS
        or singular in _COMMON_WORDS
        or word.removesuffix("ing") in VERBS
        or word.removesuffix("ing") + "e" in VERBS
        or bool(_COMMON_ENDING.fullmatch(singular) or _COMMON_ENDING.fullmatch(word))
    )


def any_of(choices: frozenset[str]) -> str:
    """A regular expression for any one of the words, whole."""
    return rf"\b(?:{'|'.join(sorted(map(re.escape, choices)))})\b"
