"""A web page on which a site watches its cameras and looks after its model."""

import base64
import io
import ipaddress
import logging
import shlex
import socket
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from flask import Flask, abort, request
from PIL import Image

from sillnet_edge.errors import InputError, LookAlikeError, SillnetError
from sillnet_edge.runtime.counting.places import Plan
from sillnet_edge.runtime.feed import Feed
from sillnet_edge.runtime.outputs.interface import Output, Update
from sillnet_edge.runtime.outputs.listener import WebServer
from sillnet_edge.runtime.outputs.threaded import Threaded
from sillnet_edge.runtime.web import access, classes
from sillnet_edge.runtime.web.player import Player
from sillnet_edge.runtime.web.review import Review
from sillnet_edge.support.arrays import Pixels

logger = logging.getLogger(__name__)

MAX_UPLOAD_BYTES = 16 << 20
_DARK_LEVEL, _CLIPPED_SHARE = 35, 0.25


def light_status(rgb: Pixels) -> str:
    brightest = rgb[::8, ::8].max(2)
    if np.mean(brightest >= 254) > _CLIPPED_SHARE:
        return "too bright"
    return "too dark" if brightest.mean() < _DARK_LEVEL else "good"


class Preview(Output):
    """The loop only leaves its newest updates here. Other threads do all the work."""

    _token: str | None
    _server: WebServer

    def __init__(
        self,
        address: str,
        feeds: Sequence[Feed],
        keep_crops: Path | None = None,
        new_token: bool = False,
    ) -> None:
        self._feeds, self.player = feeds, Player(feeds, self)
        self._newest: dict[int, tuple[Update, int]] = {}  # each with a stamp of its own
        self._frame_times: dict[int, float] = {}
        recognizers = [feed.recognizer for feed in feeds]
        self._review = Review(lambda: recognizers[0].model.manifest.network, keep_crops)
        self._worker = ThreadPoolExecutor(1)
        app = Flask(__name__)
        app.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD_BYTES
        app.before_request(lambda: access.guard(self._token, self._server.host))
        app.after_request(access.harden)
        app.add_url_rule("/", "page", lambda: app.send_static_file("index.html"))
        app.add_url_rule("/state", "state", self._state)
        app.add_url_rule("/play", "play", self._play, methods=["POST"])
        app.add_url_rule("/plan", "plan", self._plan, methods=["POST"])
        app.register_blueprint(classes.routes(recognizers, self._review, self._worker))
        for failure in (SillnetError, OSError):
            app.register_error_handler(failure, _explain)
        self._server = WebServer(app, address)
        bound = ipaddress.ip_address(self._server.host)
        token = access.kept_token(new_token) if new_token or not bound.is_loopback else None
        self._token = None if bound.is_loopback else token
        self._reviewer = Threaded(self._review, live=True)
        self._server.start()
        # After the #, the token stays out of requests' addresses and so out of logs.
        fragment = f"#{self._token}" if self._token else ""
        host = socket.gethostname() if bound.is_unspecified else self._server.host
        self.url = f"http://{host}:{self._server.port}/{fragment}"
        logger.info("Preview at %s", self.url)

    def send(self, update: Update) -> None:
        self._newest[update.camera] = update, time.time_ns()
        if update.is_fresh:
            self._frame_times[update.camera] = time.monotonic()
            self._reviewer.send(update)

    def close(self) -> None:
        self._server.close()
        self._worker.shutdown()  # a change that is under way is finished
        self._reviewer.close()

    def _camera(self) -> Feed:
        """The first, for a page that was open when `run` had more."""
        place = request.values.get("camera", 0, int)
        return self._feeds[place if 0 <= place < len(self._feeds) else 0]

    def _state(self) -> dict[str, Any]:
        feed, player = self._camera(), self.player
        plan, now = feed.recognizer.stream.plan, time.monotonic()
        state: dict[str, Any] = {
            "camera": feed.camera,
            "cameras": [
                {
                    "name": seen[0].frame.source if seen else other.source.description,
                    "live": other.source.live,
                    "age": now - self._frame_times[other.camera]
                    if other.camera in self._frame_times
                    else None,
                }
                for other in self._feeds
                for seen in [self._newest.get(other.camera)]
            ],
            "player": player.has_files and {"paused": player.is_paused, "ended": player.has_ended},
            "plan": plan._asdict() | {"options": shlex.join(plan.as_options())},
            "model": feed.recognizer.model.manifest.id,
            "review": self._review.version,
        }
        update, stamp = self._newest.get(feed.camera, (None, 0))
        if update and request.args.get("after") != str(stamp):
            Image.fromarray(update.corrected).save(jpeg := io.BytesIO(), "JPEG", quality=90)
            state["frame"] = update.as_json() | {
                "stamp": str(stamp),
                "fps": update.fps,
                "picture": base64.b64encode(jpeg.getvalue()).decode(),
                "light": light_status(update.frame.rgb),
            }
        return state

    def _play(self) -> dict[str, Any]:
        if request.form["action"] not in ("play", "pause", "step"):
            abort(400)
        self.player.command(request.form["action"])
        return {}

    def _plan(self) -> dict[str, Any]:
        feed, form = self._camera(), request.form
        plan, values = feed.recognizer.stream.plan, form.getlist("value")
        if form["part"] == "lines":
            plan = plan._replace(lines=Plan.of(lines=values).lines)
        elif form["part"] == "zones":
            plan = plan._replace(zones=Plan.of(zones=values).zones)
        else:
            plan = plan._replace(kit=Plan.of(expect=",".join(values).strip() or None).kit)
        plan.require_classes(feed.recognizer.classes)
        if plan.zones and feed.camera not in self._newest:
            raise InputError("wait for the camera's first picture")
        for zone in plan.zones.values():  # in the loop, this refusal would end the run
            zone.within(self._newest[feed.camera][0].frame.rgb)
        feed.recognizer.stream.plan = plan
        return {}


def _explain(error: Exception) -> tuple[dict[str, Any], int]:
    if isinstance(error, LookAlikeError):
        return {"error": str(error).split(", so nothing was changed")[0], "can_force": True}, 400
    return {"error": str(error)}, 400 if isinstance(error, InputError) else 500
