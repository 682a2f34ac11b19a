"""What may be shown of a stream's address."""

import re


def without_secrets(url: str) -> str:
    """Scheme, host and port only: cameras take passwords in the path and the query too."""
    scheme, found, rest = url.partition("://")
    if not found:
        return url
    authority, *after = re.split(r"[/?#;&\\]", rest, maxsplit=1)
    host = authority.rpartition("@")[2]
    # With an @ further on, there is no telling which side of it is the password.
    is_plain = "@" not in "".join(after) and re.fullmatch(
        r"([\w.-]+|\[[\da-fA-F:.]+\])(:\d+)?", host
    )
    return f"{scheme}://{host if is_plain else '…'}"
