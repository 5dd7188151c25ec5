"""Sentences that mean nothing without the one before them. No chunk starts with one, and a decision takes them in."""

import re

_TERM = r"(?:offer|discount|refund|approval|deal|exception|terms?|amount|cost|price|total|budget|value|fee)"
ADDS_TERMS = re.compile(
    rf"(?i)\W*(?:(?:the\s+)?{_TERM}\s*(?::|(?:is|was|will\s+be|comes\s+to|of)\s+(?:about\s+|up\s+to\s+)?[\W\d]|[$€£\d])"
    rf"|(?:(?:this|that|it|the\s+{_TERM})(?:\s+is|\s+are|['’]s|\s+will\s+be)?\s+)?"
    r"(?:valid|good\s+(?:until|through|for)|effective|expir\w+|applies|runs|lasts|holds|starts|starting|until|through"
    r"|capped|limited\s+to|up\s+to|worth|costs|because|reason|rationale|per|under\s+(?:the\s+|policy)|policy"
    r"|they\s+(?:were|are|had|have))\b)"
)
ON_A_MOTION = re.compile(
    r"(?i)\W*(?:(?:[\w.'’-]+\s+){0,3}seconded\b|second(?::|\s+by)|moved(?::|\s+by)|(?:the\s+)?motion\s+(?!to\b|that\b|by\b)\w"
    r"|carried|passed|failed|defeated|all\s+in\s+favou?r|ayes?\b|nays?\b|noes\b|absten\w+|abstain\w*|(?:roll.call\s+)?vote\b)"
)
DANGLING = re.compile(
    r"(?i)(?:\b(?:of|the|an?|and|or)(?=[.,…–— -]*$)|\b(?:for|to|at|by|with|in|on|from|about|is|was|not|I|we)(?!\w|\.$)"
    r"|\w(?=[,…–—-]|\.\.\.| [–—-]))(?P<marks>[.,…–— -]{0,5})$"
)
"""The end of a sentence that was cut off. Captions close even those with a full stop."""
