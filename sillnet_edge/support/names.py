"""The names that users give to classes and lights."""

import unicodedata
from collections.abc import Collection

from sillnet_edge.errors import InputError

UNKNOWN = "_unknown"  # the name under which things to reject are filed
_LONGEST = 255


def clean_name(text: str, of: str = "class") -> str:
    """One spelling, since macOS writes accents in file names differently from a keyboard."""
    if not isinstance(text, str):
        raise InputError(f"a {of}'s name is text, not {type(text).__name__}")
    name = unicodedata.normalize("NFC", text).strip()
    # Control characters could drive a terminal; surrogates are bytes that are not text.
    is_text = not any(unicodedata.category(character) in ("Cc", "Cs") for character in name)
    if not (is_text and 0 < len(name) <= _LONGEST):
        raise InputError(
            f"{text[:40]!r} cannot name a {of}: use 1 to {_LONGEST} characters of text"
        )
    return UNKNOWN if name.casefold() == UNKNOWN else name


def spelt_as(name: str, known: Collection[str]) -> str:
    """The one known name that differs from it only in case, as a folder's often does from a file's."""
    alike = (
        [] if name in known else [other for other in known if other.casefold() == name.casefold()]
    )
    return alike[0] if len(alike) == 1 else name


def printable(text: str) -> str:
    """For a terminal: a file's name, too, can hold control characters."""
    return "".join(c if unicodedata.category(c) != "Cc" else repr(c)[1:-1] for c in text)
