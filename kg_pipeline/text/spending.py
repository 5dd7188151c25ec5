"""How likely a sentence with a figure is to commit the team's money, from 0 to 1.

The steps are ranks, not probabilities. Only what is plainly somebody else's figure falls below the queue.
"""

import re

from kg_pipeline.text import english
from kg_pipeline.text.quantities import Quantities

DONE, LIKELY, PRICED, UNEXPLAINED, FOREIGN = 0.9, 0.6, 0.45, 0.3, 0.1
"""Reported as spent; spoken of as spending; a price; a figure in a message; no commitment of ours."""

_SPENT = (
    r"bought|(?:pre-?|re-?)?(?:ordered|paid|booked)|purchased|renewed|wired|spent|leased|rented|expensed|hired|awarded"
    r"|auto.?renewed|(?:re-?|counter)?signed(?!\s+off)|subscribed|committed|sponsored|donated|reimbursed|locked\s+in|pulled\s+the\s+trigger"
    r"|placed\s+(?:\S+\s+){0,3}(?:order|PO)|(?:put|charged)\s[^.;]{0,60}?\b(?:card|amex|visa|mastercard)|went\s+ahead\s+with"
    r"|(?:raised|cut|issued)\s+(?:an?|the)\s+(?:PO|purchase\s+order|che(?:ck|que))"
)
_FILLER = (
    r"i|we|ive|weve|ve|have|had|just|also|already|finally|now|so|ok|okay|fyi|btw|fwiw|update|heads|up|well|then|today"
    r"|yesterday|this|morning|went|gone|ahead|and|done|yes|yep|all|hi|hey|team|quick|note|good|news|sorry"
)
_BY_US = re.compile(
    rf"(?i)(?:^|[,;:!–—]|\s-\s|\b(?=(?:i|we)\b))(?:\W*\b(?:{_FILLER})\b)*\W*\b(?P<verb>{_SPENT})\b"
    rf"(?!\s+(?:us|by|off|in\s+to|up\s+(?:to|a)|a\s+(?:new\s+)?(?:customer|client|logo))\b)"
    r"|\b(?:is|are|was|were|been)\s+(?:now\s+|all\s+)?(?P<passive>ordered|purchased|renewed|wired|booked|countersigned)\b(?!\s+(?:by|to|as)\b)"
)
_NOT_NOW = re.compile(
    r"(?i)\b(?:last\s+(?:year|time|quarter)|ago|back\s+in|in\s+20\d\d|used\s+to|would|almost|so\s+far|to\s+date)\b"
)
_SPENDS = re.compile(
    rf"(?i)\b(?:{_SPENT}|buy|order|purchas|renew(?!able)|pay|book|wir[ei]|spend|leas[ei]|rent|expens[ei]|hir[ei]|sign"
    r"|subscrib|commit(?:t(?:ed|ing)|s?\s+to)|sponsor|donat|reimburs|refund|approv|authori[sz]|ok['’]?e?d\b|okayed|green.?li|go.ahead"
    r"|allocat|earmark|waiv)"
)
_PRICES = re.compile(
    r"(?i)\b(?:quot|invoic|cost|pric|fees?\b|bill(?!ion)|contract|retainer|deposit|licen[cs]|seats?\b|vendor|supplier|estimate"
    r"|budget|total|comes\s+to|charg|offer|bonus|salary|PO\b|SOW\b|card\b)"
)
_CONCEDES = re.compile(
    r"(?i)(?:%|cent|half|quarter|third)\s+off\b|\b(?:discount|rebate|refund|waiv|commission|concession|promo|markdown"
    r"|equity|(?:pay|salary)\s+(?:rise|raise|increase|cut)|(?:a|%)\s+raise|knock\w*\s+(?:\S+\s+){0,2}off|price\s+cut)"
)
_THEIRS = re.compile(
    r"(?i)\b(?:(?:pa(?:ys?|id|ying)|owes?|awarded|sent|wired|gave|offered|reached)\s+us|in\s+(?:new\s+business|revenue)"
    r"|as\s+an?\s+(?:new\s+)?(?:customer|client)|(?:with|to)\s+a\s+competitor|invoice\s+them|fined|left\s+in\s+the"
    r"|unspent|closed.won|anything\s+(?:over|above|under)\s+\S+\s+(?:needs|requires|must)|we\s+bid|phishing|(?:remaining|unspent)\s+(?:\w+\s+)?budget"
    r"|(?:approved|accepted|signed)\s+our\s+(?:quote|bid|offer|application|proposal)"
    r"|(?-i:[A-Z]\w+\s+(?:just\s+)?(?:bought|acquired)\s+[A-Z]\w+\s+for\s+\S+?(?:[MB]\b|bn|\s[mb]illion)))"
)
_FOREIGN = re.compile(
    rf"{_THEIRS.pattern}|\b(?:revenues?|[am]rr|acv|turnover|profits?|earn(?:s|ed|ings)?|income|pipeline|bookings|quota"
    r"|forecast\w*|valu(?:ation|ed|es)|market\s+cap|net\s+worth|series\s+[a-e]|(?:seed|funding)\s+round|raised|fundrais\w+"
    r"|sales\s+(?:were|was|of|rose|fell|hit|target)|sold|brought\s+in|sav(?:es|ed|ing|ings\s+of)|a\s+fine\s+of"
    r"|anything\s+(?:over|above|under)|median|average|surveys?|runway|left\s+(?:of|for|on)|remaining|competitors?"
    r"|lottery|jackpot|deficit|GDP)\b"
)
"""Unlike `_THEIRS`, these may stand in a sentence about our own spending too."""
_POINTS_BACK = re.compile(
    r"(?i)\W*(?:(?:oh|and|btw|fyi|so|all\s+in|in\s+total|over\s+the\s+\w+)\W+){0,2}(?:(?:it|that|this|they|these|those)"
    r"(?:['’]?s|['’]ll|\s+(?:is|was|are|were|will|would|all|comes?|came|costs?|runs?|adds?|works?|totals?))\b"
    r"|(?:(?:the|their|its|our)\s+)?(?:\w+\s+)?(?:total|price|cost|quote|fee|bill|invoice|amount|damage|discount)\b"
    r"|comes\s+to|came\s+to|about\s|around\s|[$€£\d])"
)
_OTHER_CLAUSE = re.compile(r"(?i)\b(?:and|but|while)\s+(?:our|my|their|the)\s+\w+\s+(?:is|was|are|has)\b")
_INCOME = re.compile(r"(?i)\b(?:revenues?|[am]rr|profits?|bookings|valuation)\b")
_US = re.compile(r"(?i)\b(?:i|we|(?-i:us)|our|my|let['’]?s)\b")
_CORPORATE = 1_000_000
"""In prose that does not say "we", such a sum is news."""


def speaks_of_money(words: str) -> bool:
    return bool(_SPENDS.search(words) or _PRICES.search(re.sub(r"(?i)total|estimate", "", words)))


def is_foreign(sentence: str) -> bool:
    return bool(_FOREIGN.search(sentence))


def prices_it(sentence: str) -> bool:
    """Whether it gives the price of what was just spoken of: "It comes to $48,000."."""
    return bool(_POINTS_BACK.match(sentence)) and not is_foreign(sentence)


def spending_verb(sentence: str) -> re.Match[str] | None:
    """Where the writer reports that they have spent: "went ahead and ordered", but not "Quorvane paid us"."""
    if not (found := _BY_US.search(sentence)) or sentence.rstrip().endswith("?") or _NOT_NOW.search(sentence):
        return None
    before = sentence[: found.end()]
    return None if english.DOUBT.search(before) or english.NEGATION.search(before.rpartition(",")[2]) else found


def commitment(sentence: str, before: str, after: str, figures: Quantities, *, is_message: bool) -> float:
    """`before` and `after` are the nearest words of the same paragraph or message."""
    said = f"{before} {sentence}"
    if figures.amount is None and "amount" not in figures.unreadable:
        return LIKELY if _CONCEDES.search(said) else FOREIGN
    is_ours = is_message or bool(_US.search(said))
    if _THEIRS.search(sentence) or (_THEIRS.search(before) and not speaks_of_money(sentence) and "?" not in after):
        return FOREIGN
    if _FOREIGN.search(sentence):
        # "Paid 24k, which saves us a hire" is spending all the same.
        is_asked = "?" in said + after
        return PRICED if spending_verb(sentence) or (is_ours and (is_asked or _SPENDS.search(sentence))) else FOREIGN
    if not is_ours and (figures.amount or _CORPORATE) >= _CORPORATE:
        return FOREIGN
    if (verb := spending_verb(sentence)) and not _OTHER_CLAUSE.search(
        sentence.partition(figures.written[0])[0], verb.end()
    ):
        return DONE
    if _SPENDS.search(said):
        return LIKELY
    return PRICED if _PRICES.search(said) else UNEXPLAINED if is_message and not _INCOME.search(before) else FOREIGN
