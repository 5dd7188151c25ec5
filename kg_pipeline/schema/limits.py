"""How large and how deep an input may be. Each is far above real use; docs/limits.md lists them."""

MB = 10**6

# Bytes of a file.
LARGEST_SETTINGS = 2 * MB
"""kg.toml, ontology.toml, rules, their examples and ignore files."""
LARGEST_NOTE = 20 * MB
"""Markdown, plain text, captions and agent files."""
LARGEST_PAGE = LARGEST_ROSTER = 100 * MB
LARGEST_MAIL = 200 * MB
"""Also one message of an mbox."""
LARGEST_FILE = 1000 * MB
"""PDF and office files, which are mostly pictures, and the files of an unpacked Slack export."""
LARGEST_COLLECTION = 4000 * MB
"""JSON Lines, mbox and zip."""

# Bytes once unpacked.
LARGEST_ARCHIVE, LARGEST_MEMBER = 1024 * MB, 64 * MB
LARGEST_OFFICE_XML = 50 * MB
"""Parsing takes some thirty times as much memory."""
LARGEST_PDF_STREAM = 50 * MB

# Characters.
LONGEST_TEXT = 20_000_000
LONGEST_JSON_LINE = 50_000_000
LONGEST_FRONT_MATTER = 1_000_000
LONGEST_MAIL_HEADER = 100_000
LONGEST_ID = 4096
LONGEST_QUOTATION = 10_000
"""Of the earlier mail below a reply, which may be a whole thread. The rest is not kept."""

# Characters of what every chunk of a document repeats. The rest is cut off, and stays in the text.
LONGEST_TITLE = 500
LONGEST_SPEAKER = 200
LONGEST_LEAD = 4000

DEEPEST = 100
"""Levels that are always read. JSON, TOML and Word are refused only where their parsers give up, further down."""
DEEPEST_HTML = 5000
MOST_ATTACHMENTS, DEEPEST_ATTACHMENT = 200, 5
"""Of one mail, with the mails inside it."""
MOST_SCANNED_PAGES = 300
"""Of one file or one mail."""
MOST_PIXELS = 150_000_000
"""Of a scanned page. A4 at 1,200 dpi has fewer."""
LONGEST_OCR = 120
"""Seconds for a page, which usually takes one or two."""
MOST_STARS = 8
"""In one name of an ignore pattern. Each multiplies the cost of a match."""
MOST_PAGE_ENTITIES, MOST_PAGE_RELATIONS = 500, 2000
WIDEST_SHEET = 500
"""Columns that hold anything."""
MOST_LOG_ROWS = 10_000
"""Of a decision log or an action list in a sheet or a CSV file."""
DEEPEST_CONDITION, MOST_TERMS = 30, 1000


def too_large(what: str, size: int, limit: int) -> str:
    """The first sentence of a refusal. The caller adds the way out."""
    return f"{what} is {-(-size // MB):,} MB, and the limit is {limit // MB:,} MB."


def too_long(what: str, length: int, limit: int) -> str:
    return f"{what} has {length:,} characters, and the limit is {limit:,}."


def too_deep(what: str, limit: int = DEEPEST) -> str:
    return f"{what} is nested more than {limit:,} deep."
