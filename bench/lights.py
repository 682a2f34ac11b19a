"""Gray cards: how well they are measured, and what a site's own light adds to the bank."""

import csv
import tempfile
import time
from contextlib import suppress
from unittest.mock import patch

import data
import numpy as np
from accuracy import PHOTOS, Scored, learn, photos
from scenes import scene, with_card
from table import Table, percent
from virtual_camera import LitD435i
from workshop import Workshop

from sillnet_edge import InputError, Recognizer, calibrate
from sillnet_edge.calibration.colour import apply_gains, gains_towards, tint
from sillnet_edge.calibration.relighting import Lighting
from sillnet_edge.data.examples import load_examples
from sillnet_edge.runtime.backends.onnx_runtime import cpu_session
from sillnet_edge.runtime.bank.repository import features_to_bytes
from sillnet_edge.runtime.bank.scoring import Bank
from sillnet_edge.runtime.kinds.symbols.enrolment import SymbolEnroller
from sillnet_edge.vision.geometry import parse_box
from sillnet_edge.vision.io import read_rgb

# Gains on the photos, and so on a card at 118.
SITES = {"Neutral": (1, 1, 1), "Sodium": (1, 0.62, 0.16), "Dim blue": (0.14, 0.22, 0.42)}


def cards(_: Workshop) -> Table:
    errors, found, casts, refused = [], [], [], []
    with (data.ROOT / "cards/neutrals.csv").open() as file, tempfile.TemporaryDirectory() as folder:
        for name, *numbers in list(csv.reader(file))[1:]:
            path, roi = data.ROOT / "cards" / name, ",".join(numbers[:4])
            expected = np.array(numbers[4:], float)
            try:
                profile = calibrate(name, folder, source=path, roi=roi)
            except InputError:
                refused.append(f"`{path.stem}`")
                continue
            errors.append(np.abs(profile.rgb - expected).max())
            card = apply_gains(parse_box(roi).within(read_rgb(path)), gains_towards(profile.rgb))
            casts.append(np.abs(tint(card.mean((0, 1))) - 1).max())
            if "card" in name:
                found.append(np.abs(calibrate(name, folder, source=path).rgb - expected).max())
    return [
        ["Cards", "Result"],
        [f"Worst error of {len(errors)} vectors, with `--roi`", f"{max(errors):.2f} levels"],
        [f"The same for the {len(found)} gray cards, found unaided", f"{max(found):.2f} levels"],
        ["Worst cast left in a card corrected by its own profile", f"{max(casts):.1%}"],
        ["Rooms and tables with no card that pass for one", _without_a_card()],
        ["Refused", ", ".join(refused)],
        ["A first profile on the virtual D435i at 30 fps, slowest of four lights", _virtual()],
    ]


def _without_a_card() -> str:
    paths = [
        *sorted((data.SPLITS / "rooms-test").iterdir()),
        *sorted(data.ROOT.glob("objects/*/*/*"))[::12],
    ]
    accepted = 0
    for path in paths:
        with tempfile.TemporaryDirectory() as folder, suppress(InputError):
            accepted += bool(calibrate("none", folder, source=path))
    return f"{accepted} of {len(paths)}"


def _virtual() -> str:
    seconds = []
    for kelvin, brightness in ((3000, 1), (6400, 0.3), (4500, 40), (3500, 0.06)):
        camera = LitD435i(with_card(scene()), kelvin, brightness, mains=50)
        camera.install(lambda *replacement: patch.object(*replacement).start())
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            calibrate("first", folder, camera="d435i")
            seconds.append(time.perf_counter() - start)
        camera.close()
        patch.stopall()
    return f"{max(seconds):.1f} s"


def site_light(shop: Workshop) -> Table:
    """Each site's light falls on the photos. Its frames, for features, are of other classes."""
    scored = Scored(shop.model("gtsrb"), PHOTOS["gtsrb"])
    model, size = scored.model, scored.size
    shipped = model.read_arrays("repository")["illumination"]
    frames = photos("splits/gtsrb-photos/*/*0.jpg", size)[0][::12][: len(shipped)]
    extractor = cpu_session(model.read_graph("extractor"))
    drawings = {c.name: load_examples(model, c.pictures) for c in model.manifest.classes}

    def lit(crops: np.ndarray, gains) -> np.ndarray:
        return apply_gains(crops.reshape(-1, size, 3), gains).reshape(crops.shape)

    def bank(repository: np.ndarray, site) -> Bank:
        backgrounds = model.read_arrays("backgrounds")["embeddings"]
        enroller = SymbolEnroller(
            model.read_graph, size, repository, backgrounds, Lighting(site), verifies=False
        )
        return Bank({name: learn(enroller, d) for name, d in drawings.items()}, scored.bank.unknown)

    columns = []
    with Recognizer(model.folder, backend="cpu") as recognizer:
        for gains in SITES.values():
            crops = lit(scored.crops, gains)
            own = features_to_bytes(extractor.run(None, {"pixels": lit(frames, gains)})[1])
            banks = (
                scored.bank,
                bank(shipped, [118 * np.array(gains)]),
                bank(np.concatenate([shipped, own]), []),
            )
            scored.embeddings = recognizer.engine.embed(crops)
            columns.append([percent(scored.right(one)) for one in banks])
            scored.embeddings = recognizer.engine.embed(lit(crops, gains_towards(gains)))
            columns[-1].append(percent(scored.right(scored.bank)))
    titles = (
        "No calibration",
        "The bank refreshed with the site's vector",
        "The bank refreshed with the site's illumination features",
        "`--light`: the crops corrected",
    )
    rows = ([title, *row] for title, row in zip(titles, zip(*columns, strict=True), strict=True))
    return [["GTSRB unseen, 43-way", *SITES], *rows]
