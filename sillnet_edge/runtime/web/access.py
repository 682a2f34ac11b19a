"""Who may use the page: this machine's own browser, or whoever has the token."""

import logging
import os
import secrets
from urllib.parse import urlsplit

from flask import Response, abort, request
from platformdirs import user_state_path

logger = logging.getLogger(__name__)

_POLICY = "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'"
_TOKEN_BYTES = 18


def kept_token(renew: bool) -> str:
    """It outlasts a restart, and stays out of the model folder, which gets copied about."""
    path, token = user_state_path("sillnet-edge") / "token", secrets.token_urlsafe(_TOKEN_BYTES)
    try:
        if path.exists() and not renew and not path.stat().st_mode & 0o077:
            kept = path.read_text("ascii", "ignore").strip()
            if len(kept) >= len(token):
                return kept
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(token)
    except OSError as error:
        logger.warning("The page's token will change at the next start: %s", error)
    return token


def guard(token: str | None, host: str) -> None:
    if token is None:
        # Another site can point its own name at 127.0.0.1, but cannot hide that name.
        if urlsplit(request.host_url).hostname not in ("localhost", host):
            abort(403)
    elif request.endpoint not in ("page", "static"):
        given = request.headers.get("X-Token", "").encode()
        if not secrets.compare_digest(given, token.encode()):
            abort(403)
    # A browser lets only this page's own script add a header to a request.
    if request.method == "POST" and "X-Token" not in request.headers:
        abort(403)
    if request.origin and request.origin != request.host_url.rstrip("/"):
        abort(403)


def harden(response: Response) -> Response:
    response.headers["Content-Security-Policy"] = _POLICY
    response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Cache-Control"] = "no-store"
    return response
