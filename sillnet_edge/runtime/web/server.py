"""A web page with the live picture, on which a new class can be taught."""

import base64
import io
import ipaddress
import logging
import secrets
import socket
import tempfile
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from flask import Flask, Response, abort, request
from PIL import Image

from sillnet_edge.errors import InputError
from sillnet_edge.runtime.editing.enrolment import enroll
from sillnet_edge.runtime.outputs.interface import Output, Update
from sillnet_edge.runtime.outputs.listener import WebServer
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.vision.io import read_rgb

logger = logging.getLogger(__name__)

MAX_UPLOAD_BYTES = 16 << 20
_DARK_LEVEL, _CLIPPED_SHARE = 35, 0.25
_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"


def light_status(rgb: Pixels) -> str:
    brightest = rgb[::8, ::8].max(2)
    if np.mean(brightest >= 254) > _CLIPPED_SHARE:
        return "too bright"
    return "too dark" if brightest.mean() < _DARK_LEVEL else "good"


class Preview(Output):
    """The loop only leaves its newest update here. Browsers' threads do all the work."""

    def __init__(self, address: str, model: Path) -> None:
        self._model = model
        self._newest: tuple[Update, float] | None = None
        app = Flask(__name__)
        app.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD_BYTES
        app.before_request(self._guard)
        app.after_request(_harden)
        app.add_url_rule("/", "page", lambda: app.send_static_file("index.html"))
        app.add_url_rule("/state", "state", self._state)
        app.add_url_rule("/teach", "teach", self._teach, methods=["POST"])
        app.register_error_handler(InputError, lambda error: ({"error": str(error)}, 400))
        self._server = WebServer(app, address)
        bound = ipaddress.ip_address(self._server.host)
        self._token = None if bound.is_loopback else secrets.token_urlsafe(18)
        self._server.start()
        # After the #, the token stays out of requests' addresses and so out of logs.
        fragment = f"#{self._token}" if self._token else ""
        host = socket.gethostname() if bound.is_unspecified else self._server.host
        self.url = f"http://{host}:{self._server.port}/{fragment}"
        logger.info("Preview at %s", self.url)

    def send(self, update: Update) -> None:
        self._newest = update, time.monotonic()

    def close(self) -> None:
        self._server.close()

    def _guard(self) -> None:
        if self._token is None:
            # Another site can point its own name at 127.0.0.1, but cannot hide that name.
            if urlsplit(request.host_url).hostname not in ("localhost", self._server.host):
                abort(403)
        elif request.endpoint not in ("page", "static"):
            given = request.headers.get("X-Token", "").encode()
            if not secrets.compare_digest(given, self._token.encode()):
                abort(403)
        # A browser lets only this page's own script add a header to a request.
        if request.method == "POST" and "X-Token" not in request.headers:
            abort(403)
        if request.origin and request.origin != request.host_url.rstrip("/"):
            abort(403)

    def _state(self) -> dict[str, Any]:
        if self._newest is None:
            return {}
        update, arrived = self._newest
        state = update.as_json() | {"fps": update.fps, "age": time.monotonic() - arrived}
        if request.args.get("after") != str(update.number):
            Image.fromarray(update.corrected).save(jpeg := io.BytesIO(), "JPEG", quality=88)
            state["picture"] = base64.b64encode(jpeg.getvalue()).decode()
            state["light"] = light_status(update.frame.rgb)
        return state

    def _teach(self) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            request.files["picture"].save(path := Path(folder, "picture.png"))
            crop = read_rgb(path, 1024)
        return {"classes": enroll(request.form["name"], [crop], self._model).class_names}


def _harden(response: Response) -> Response:
    response.headers["Content-Security-Policy"] = _POLICY
    response.headers["Cache-Control"] = "no-store"
    return response
