"""Which cells of a table hold a secret, by their column's name or by their own shape."""

import re
from functools import lru_cache

# These two match anywhere in a name without its gaps, as in "API-Key" or "userpassword2".
_PASSWORD = re.compile(
    "p[a4]?ssw[o0]?r?[dt]|passphrase|passcode|pwd|kennwort|motdepasse|contrasena|wachtwoord|losenord|passord"
    "|adgangskode|salasana|пароль|密码|密碼|パスワード"
)
_SECRET = re.compile(
    "secret(?!ar)|token|credential|mnemonic|(?:api|access|private|ssh|pgp|gpg|licen[cs]e|auth|pass|encryption)key"
    "|(?:recovery|backup|security|access|auth|door|alarm|sort|verification|unlock)(?:code|phrase|answer|question)"
    "|seedphrase|otpauth|twofactor|creditcard|debitcard|kreditkarte|bank(?:acc|detail)|passport|socialsec|socialins"
    "|national(?:id|ins)|drivers?licen|drivinglicen|sozialversicherung"
    "|(?:card|^cc|account|acct|routing|^ss|^ni)(?:num|no$|nr$)|^taxid|taxpayerid"
    "|(?:initial|temp|temporary|default)log[io]n"
)
# These are too short for that: "pin" is in "shipping", and a "key account" is none.
_PASSWORD_WORDS = re.compile(r"\b(?:pw|psw|senha|clave|haslo|hasło)\b|\bpass$")
_SECRET_WORDS = re.compile(
    r"\b(?:pins?|pincode|puk|ssns?|nino|itin|ibans?|cvv|cvc|[th]?otp|mfa|fa|jwt|bearer)\b"
    r"|\b(?:keys?|card|sin|tin|pan|ss|hash|salt)$"
)
_SHAPES = re.compile(
    r"(?<![\w-])(?:\d{3}-\d\d-\d{4}|[2-6]\d{3}([ -])\d{4}\1\d{4}\1\d{4}|3[47]\d\d[ -]\d{6}[ -]\d{5})(?![\w-])"
    r"|\b(?:[sr]k[-_](?=[\w-]*\d)[\w-]{20}|gh[pousr]_\w{20}|github_pat_|xox[abprs]-|AKIA[0-9A-Z]{16}|eyJ[\w-]{10,}\.eyJ)"
    r"|PRIVATE KEY-----|otpauth://|://[^\s/:@]+:[^\s/@]+@"
    r"|(?i:\b(?:passw(?:or)?d|passcode|passphrase|pwd?|pin|secret|token|api key)\b(?: is |\s*[:=]\s*)\S)"
)
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]){11,30}\b")


def is_password_column(key: str) -> bool:
    return _is_named(key, _PASSWORD, _PASSWORD_WORDS)


@lru_cache(maxsize=1024)
def is_secret_column(key: str) -> bool:
    """`key` is in lower case, with anything but letters between its words."""
    return is_password_column(key) or _is_named(key, _SECRET, _SECRET_WORDS)


def is_secret(key: str, value: str) -> bool:
    return is_secret_column(key) or bool(_SHAPES.search(value)) or any(map(_is_iban, _IBAN.findall(value)))


def _is_named(key: str, anywhere: re.Pattern[str], as_word: re.Pattern[str]) -> bool:
    words = re.findall(r"[^\W\d_]+", key)
    # Letters alone are an abbreviation, as in "S.S.N.".
    return bool(anywhere.search("".join(words)) or any(as_word.search(gap.join(words)) for gap in (" ", "")))


def _is_iban(text: str) -> bool:
    compact = text.replace(" ", "")
    return int("".join(str(int(char, 36)) for char in compact[4:] + compact[:4])) % 97 == 1
