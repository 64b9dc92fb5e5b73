"""Keep secrets out of what is shown and stored: the credentials of URLs, and the values of variables."""

import re
from functools import cache
from urllib.parse import unquote, unquote_plus

_HIDDEN = "***"
# A value ends before the day that follows a database's name, and before the colon that follows any name.
_VALUE = r"""(?P<secret>[^{ends}\s'"]*?)(?=(?:/\d{{4}}-\d\d-\d\d)?(?:[{ends}'"]|:?\s|:?$))"""
# The second form is a password with a slash or a space that should have been escaped. A number there is a port.
_PASSWORD = re.compile(r"(://[^/:@\s]*:)(?P<secret>[^/\s]*|(?!\d+\b)[^@\n]{1,200})(?=@)")
_SECRET_PARAMETER = re.compile(
    r"(?i)([?&;](?:[\w-]*(?:password|pwd|secret|token|signature|credential|key)|sig)=)"
    + _VALUE.format(ends="&;")
)
_KEYWORD = re.compile(r"(?i)((?:^|[\s;/])(?:password|pwd) ?= ?)(?P<secret>'[^']*'|\{[^}]*\}|[^;\s]+)")
# All that could be a URL's password, also one whose slash or @ should have been escaped.
_ANY_PASSWORD = re.compile(r"://[^/:@]*:(.+)@|(?i:password|pwd|token|secret)=([^&;\s]+)")
_WEB_TOKEN = re.compile(r"(https?://)(?P<secret>[^/:@?\s]+)(?=@)")
# On the web, the query says which file is meant. Anywhere else it sets up a connection, under any driver's names.
_CONNECTION_SETTINGS = re.compile(r"""(?<!http)(?<!https)://[^\s?]*\?[\w.-]+=[^\s'"]*""")
_SETTING = re.compile(r"([?&][\w.-]+=)" + _VALUE.format(ends="&"))
# Up to five characters, or a number or a date: messages hold these by chance.
_COMMONPLACE = re.compile(r".{,5}|[\W\d_]{,10}", re.DOTALL)
_TELLING_START = 32  # characters

_stand_ins: dict[str, str] = {}  # what this process shows in place of each secret that it has met


def hide_passwords(text: str) -> str:
    """Return the text without what is clearly a password. A URL's other settings stay, and so identify it.

    >>> hide_passwords("https://ann:p@ss@example.org/log.csv?day=1&token=abc")
    'https://ann:***@example.org/log.csv?day=1&token=***'
    >>> hide_passwords("host=db password='two words' user=ann")
    'host=db password=*** user=ann'
    >>> hide_passwords("http://example.org:8080/log@2.csv")
    'http://example.org:8080/log@2.csv'
    """
    if "://" in text:
        text = _mask(_SECRET_PARAMETER, _mask(_PASSWORD, text))
    return _mask(_KEYWORD, text)


def redact(text: str) -> str:
    """Return the text without any credential of its URLs. It depends on the text alone, so it suits a name.

    >>> redact("mysql://db/shop?passwd=a/b&ssl=1/2026-03-01: gone")
    'mysql://db/shop?passwd=***&ssl=***/2026-03-01: gone'
    >>> redact("https://abc@example.org/log.csv?day=1")
    'https://***@example.org/log.csv?day=1'
    """
    text = _mask(_WEB_TOKEN, hide_passwords(text))
    return _CONNECTION_SETTINGS.sub(lambda url: _mask(_SETTING, url[0]), text)


def credentials_in(url: str) -> set[str]:
    """Return the values that `redact` hides, with the password of a connection string that is one of them."""
    found = _secrets(_PASSWORD, url) | _secrets(_SECRET_PARAMETER, url) | _secrets(_WEB_TOKEN, url)
    for settings in _CONNECTION_SETTINGS.findall(url):
        found |= _secrets(_SETTING, settings)
    return found | _secrets(_KEYWORD, unquote_plus(url))


def possible_passwords(url: str) -> list[str]:
    """Return whatever could be the password of a URL or a connection string, even a malformed one."""
    return [password for found in _ANY_PASSWORD.finditer(url) for password in found.groups() if password]


def is_commonplace(value: str) -> bool:
    """Return whether hiding this value everywhere would garble words and numbers that merely equal it."""
    return _COMMONPLACE.fullmatch(value) is not None


def remember_secret(value: str, stand_in: str = _HIDDEN) -> None:
    """Have `hide_secrets` show the stand-in for this value from now on."""
    if not is_commonplace(value):
        _stand_ins.setdefault(value, stand_in)


def hide_secrets(text: str) -> str:
    """Return a message without the remembered secrets, and without any credential of its URLs."""
    for secret in sorted(_stand_ins, key=len, reverse=True):
        text = _stand_ins[secret].join(_spellings(secret).split(text))
        # A message may cut a long key short. Paths and URLs are exempt, since others share their start.
        if len(secret) > _TELLING_START and not secret.startswith("/") and "://" not in secret:
            start = _spellings(secret[:_TELLING_START]).pattern
            text = _stand_ins[secret].join(re.split(rf"""(?:{start})[^\s'"]*""", text))
    return redact(text)


def hide_word(text: str, secret: str) -> str:
    """Return the text without this secret, however short, wherever it is no part of a longer word."""
    return re.sub(rf"(?<![^\W_])(?:{_spellings(secret).pattern})(?![^\W_])", _HIDDEN, text)


def _mask(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(rf"\1{_HIDDEN}", text)


def _secrets(pattern: re.Pattern[str], text: str) -> set[str]:
    return {found["secret"] for found in pattern.finditer(text) if found["secret"]}


@cache
def _spellings(secret: str) -> re.Pattern[str]:
    """Return a pattern for the secret as it is or decoded, with any of its characters escaped."""
    forms = dict.fromkeys([secret, unquote(secret), unquote_plus(secret)])
    return re.compile("|".join("".join(map(_character_spellings, form)) for form in forms))


def _character_spellings(character: str) -> str:
    """Return a pattern for the character as itself, as in a URL, and as in Python's or JSON's strings."""
    if character.isascii() and character.isalnum():
        return character
    in_url = "".join(f"%{byte:02x}" for byte in character.encode(errors="surrogateescape"))
    escaped = character.encode("unicode_escape").decode()
    spellings = [escaped, character, f"\\{character}", f"\\u{ord(character):04x}"]
    if character == " ":
        spellings.append("+")
    return f"(?:(?i:{in_url})|{'|'.join(map(re.escape, dict.fromkeys(spellings)))})"
