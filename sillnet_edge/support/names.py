"""The names that users give to classes and lights."""

import unicodedata

from sillnet_edge.errors import InputError

_LONGEST = 255


def clean_name(text: str, of: str = "class") -> str:
    """One spelling, since macOS writes accents in file names differently from a keyboard."""
    name = unicodedata.normalize("NFC", text).strip()
    # Control characters could drive a terminal; surrogates are bytes that are not text.
    is_text = not any(unicodedata.category(character) in ("Cc", "Cs") for character in name)
    if not (is_text and 0 < len(name) <= _LONGEST):
        raise InputError(
            f"{text[:40]!r} cannot name a {of}: use 1 to {_LONGEST} characters of text"
        )
    return name


def printable(text: str) -> str:
    """For a terminal: a file's name, too, can hold control characters."""
    return "".join(c if unicodedata.category(c) != "Cc" else repr(c)[1:-1] for c in text)
