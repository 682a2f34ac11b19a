"""The page's changes to the model. They are the commands' own code, run one at a time."""

import io
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, abort, request
from PIL import Image

from sillnet_edge.data.examples import load_examples
from sillnet_edge.errors import InputError
from sillnet_edge.runtime.editing.enrolment import (
    enroll,
    remove_class,
    remove_picture,
    rename_class,
)
from sillnet_edge.runtime.recognition.recognizer import Recognizer
from sillnet_edge.runtime.web.review import Review
from sillnet_edge.store.folder import Model, read_consistently
from sillnet_edge.store.history import history, undo
from sillnet_edge.support.arrays import Pixels
from sillnet_edge.support.names import UNKNOWN, clean_name
from sillnet_edge.vision.crop import CropRule
from sillnet_edge.vision.geometry import Box, parse_box
from sillnet_edge.vision.io import read_rgb

Answer = dict[str, Any]
_THUMBNAIL = 128
_SAME_PLACE = 0.3  # IoU


def routes(recognizers: list[Recognizer], review: Review, worker: ThreadPoolExecutor) -> Blueprint:
    page, folder = Blueprint("classes", __name__), recognizers[0].model.folder

    def change(work: Callable[[], Model], message: str) -> Answer:
        return {"id": worker.submit(work).result().manifest.id, "message": message}

    @page.get("/model")
    def listing() -> Answer:
        manifest = Model.open(folder).manifest
        return {
            "id": manifest.id,
            "classes": [
                {"name": name, "pictures": [picture.id for picture in pictures]}
                for name, pictures in manifest.pictures().items()
                if pictures
            ],
            "history": [entry._asdict() for entry in history(folder)],
        }

    @page.get("/picture/<wanted>")
    def picture(wanted: str) -> Response:
        def load(model: Model) -> list[Pixels]:
            found = [p for own in model.manifest.pictures().values() for p in own if p.id == wanted]
            return [example.pixels for example in load_examples(model, found[:1])]

        return _thumbnail(read_consistently(folder, load))

    @page.get("/review")
    def groups() -> Answer:
        listed = (
            {
                "id": group[0].group,
                "crops": [crop.id for crop in group],
                "nearest": group[0].nearest,
                "reason": group[0].reason,
            }
            for group in review.groups()
        )
        return {"groups": list(listed)}

    @page.get("/crop/<wanted>")
    def crop(wanted: str) -> Response:
        return _thumbnail([crop.pixels for crop in review.pick([wanted])])

    @page.post("/review")
    def judge() -> Answer:
        ids, force = request.form.getlist("crop"), "force" in request.form
        if "name" not in request.form:
            review.drop(ids)
            return {"message": "Dismissed. Nothing was learnt."}
        name, crops = clean_name(request.form["name"]), [crop.pixels for crop in review.pick(ids)]
        if not crops:
            raise InputError("those crops have left the review")
        learnt = "to be rejected" if name == UNKNOWN else f"as “{name}”"
        message = f"Learnt {len(crops)} picture{'s' * (len(crops) > 1)} {learnt}."
        answer = change(lambda: enroll(name, crops, folder, force=force), message)
        review.drop(ids)
        return answer

    @page.post("/teach")
    def teach() -> Answer:
        name, box, force = (
            clean_name(request.form["name"]),
            parse_box(request.form["box"]),
            "force" in request.form,
        )
        camera = request.form.get("camera", 0, int)
        live = recognizers[camera if 0 <= camera < len(recognizers) else 0]
        with tempfile.TemporaryDirectory() as scratch:
            request.files["picture"].save(path := Path(scratch, "picture.jpg"))
            rgb = read_rgb(path)
        box.within(rgb)
        answer = change(
            lambda: enroll(name, [CropRule(0).patch(rgb, box)], folder, force=force), ""
        )
        return answer | worker.submit(_outcome, live, name, rgb, box).result()

    @page.post("/rename")
    def rename() -> Answer:
        name, new = request.form["name"], request.form["new"]
        verb = (
            "Merged “{}” into “{}”."
            if clean_name(new) in Model.open(folder).class_names
            else "Renamed “{}” to “{}”."
        )
        return change(lambda: rename_class(name, new, folder), verb.format(name, new))

    @page.post("/remove")
    def remove() -> Answer:
        if picture := request.form.get("picture"):
            return change(lambda: remove_picture(picture, folder), "Deleted the picture.")
        name = request.form["name"]
        return change(lambda: remove_class(name, folder), f"Deleted “{name}”.")

    @page.post("/undo")
    def take_back() -> Answer:
        entry = worker.submit(undo, folder, only=request.form["id"]).result()
        return {"message": f"Undid {entry.action}."}

    return page


def _outcome(live: Recognizer, name: str, rgb: Pixels, box: Box) -> Answer:
    """Whether the lesson took. The live engine serves only its own thread, so this opens another."""
    engine, region = live.engine, live.stream.region
    with Recognizer(
        live.model.folder,
        backend="cpu",
        region="auto" if region == "depth" else region,
        threshold=engine.threshold,
        verify=engine.verifies,
    ) as recognizer:
        there = [
            r for r in recognizer.process(rgb, track=False).objects if r.box.iou(box) > _SAME_PLACE
        ]
    found = max(there, key=lambda reading: reading.box.iou(box), default=None)
    if name == UNKNOWN and not (found and found.label):
        return {"message": "Learnt: it now gets no name."}
    if found and found.label == name:
        return {"message": f"Learnt: it is now named “{name}”. Other views would make that surer."}
    if found is None:
        why = "nothing is found at that box. Bring it nearer, or box one whole thing"
    else:
        why = (
            f"it is still taken for “{found.label}”"
            if found.label
            else f"it is still unknown: {found.reason}"
        )
    return {"message": f"The picture was added, but {why}.", "trouble": True}


def _thumbnail(pictures: list[Pixels]) -> Response:
    if not pictures:
        abort(404)
    picture = Image.fromarray(pictures[0])
    picture.thumbnail((_THUMBNAIL, _THUMBNAIL))
    picture.save(encoded := io.BytesIO(), "PNG", compress_level=1)
    return Response(encoded.getvalue(), mimetype="image/png")
