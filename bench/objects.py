"""Solid things from photos under one light, scored under four others."""

from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import cv2
import data
import numpy as np
import timm
import torch
from peers import bare_call, side_by_side
from table import Table, percent
from workshop import Workshop, command, cost_table

from sillnet_edge import Recognizer, enroll
from sillnet_edge.calibration.relighting import Lighting
from sillnet_edge.export.from_torch import to_onnx
from sillnet_edge.runtime.kinds.objects import augmenter
from sillnet_edge.train import dataset
from sillnet_edge.train.objects.finetune import fit_head
from sillnet_edge.train.objects.learn import prepare
from sillnet_edge.train.objects.strangers import stranger_views
from sillnet_edge.train.options import BACKBONE, TrainOptions
from sillnet_edge.vision.foreground import Foreground
from sillnet_edge.vision.geometry import Box, around
from sillnet_edge.vision.io import read_rgb

OTHER_LIGHTS = ("warm", "shade", "dim", "sun")
WHITE = data.ROOT / "objects/white"


def object_model(
    shop: Workshop, count: int = 36, precision: str = "fp16", classes=slice(None)
) -> Path:
    """From `count` photos of each class, evenly spread."""
    folders = sorted(WHITE.iterdir())[classes]
    name = f"objects-{len(folders)}x{count}"
    for folder in folders:
        for photo in _spread(folder, count):
            data.link(shop.folder / name / folder.name / photo.name, photo)
    return shop.model(name, precision)


def _spread(folder: Path, count: int) -> list[Path]:
    photos = sorted(folder.iterdir())
    return photos[:: len(photos) // count][:count]


def _test_photos() -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    paths = [p for light in OTHER_LIGHTS for p in sorted(data.ROOT.glob(f"objects/{light}/*/*"))]
    names, lights = (np.array([path.parts[level] for path in paths]) for level in (-2, -3))
    return [read_rgb(path) for path in paths], names, lights


def _answers(model: Path, pictures) -> tuple[np.ndarray, np.ndarray]:
    with Recognizer(model, backend="cpu") as recognizer:
        readings = recognizer.classify_many(pictures)
    return np.array([r.nearest for r in readings]), np.array([r.label or "" for r in readings])


def _tight_and_turned(rgb: np.ndarray, turn: float) -> np.ndarray:
    """The box comes from the product's own survey, since the photos have none."""
    if (part := Foreground(rgb).main_part()) is None:
        return rgb
    side = round(np.hypot(*rgb.shape[:2]))
    pose = cv2.getRotationMatrix2D(part.box.centre, turn, 1)
    pose[:, 2] += side / 2 - np.array(part.box.centre)
    mask = cv2.resize(part.mask.astype(np.uint8), rgb.shape[1::-1])
    x, y, width, height = cv2.boundingRect(cv2.warpAffine(mask, pose, (side, side)))
    turned = cv2.warpAffine(rgb, pose, (side, side), borderMode=cv2.BORDER_REFLECT)
    return around(turned, Box(x, y, x + width, y + height), 0.03)


def other_lights(shop: Workshop) -> Table:
    pictures, truth, lights = _test_photos()
    turns = np.random.default_rng(0).uniform(0, 360, len(pictures)).tolist()
    rows = {
        "36 photos a class": (object_model(shop), pictures),
        "The same, INT8": (object_model(shop, precision="int8"), pictures),
        "The same, on tight crops at any angle": (
            object_model(shop),
            list(map(_tight_and_turned, pictures, turns)),
        ),
        "5 photos a class": (object_model(shop, 5), pictures),
        "1 photo a class": (object_model(shop, 1), pictures),
    }
    table = [["Trained under `white`", "Accuracy", "Recall", *(f"`{x}`" for x in OTHER_LIGHTS)]]
    for title, (model, shown) in rows.items():
        nearest, label = _answers(model, shown)
        each = (percent((nearest == truth)[lights == light]) for light in OTHER_LIGHTS)
        table.append([title, percent(nearest == truth), percent(label == truth), *each])
    return table


def strangers(shop: Workshop) -> Table:
    pictures, truth, _ = _test_photos()
    model = shop.copy(object_model(shop, 5, classes=slice(7)).name.removesuffix("-fp16"))
    later = sorted(WHITE.iterdir())[7:]
    is_new = np.isin(truth, [folder.name for folder in later])
    _, before = _answers(model, pictures)
    for folder in later:
        enroll(folder.name, _spread(folder, 5), model)
    after, _ = _answers(model, pictures)
    return [
        ["Seven classes trained, from 5 photos each", "Result"],
        ["Recall on them", percent((before == truth)[~is_new])],
        ["The other three: rejected", percent(before[is_new] == "")],
        ["Those three enrolled: accuracy on them, 10-way", percent((after == truth)[is_new])],
        ["Then, accuracy on the seven", percent((after == truth)[~is_new])],
    ]


def additions_to_objects(_: Workshop) -> Table:
    pictures, truth, _ = _test_photos()
    taught = dataset.from_folder(WHITE, None).classes
    network, stage = prepare(TrainOptions())
    features = network.features_of(np.stack([stage.rule.cut(rgb) for rgb in pictures]))
    variants = {
        "The default": nullcontext(),
        "No illumination vectors": patch.object(Lighting, "relight", lambda _, rgb, *rest: rgb),
        "No illumination mixup": patch.object(augmenter, "_MIXED_SHARE", 0),
        "No other surfaces": patch.object(augmenter, "_MOVED_SHARE", 0),
        "No camera model": patch.object(augmenter, "photograph", lambda rgb, _: rgb),
        "No framing": patch("sillnet_edge.vision.crop.plain_part", lambda _: None),
    }
    table = [["Objects", "The four other lights"]]
    for title, change in variants.items():
        with change:
            means = fit_head(network, stage, list(taught.values()), stranger_views(stage, 0))
            if title == "No framing":
                features = network.features_of(np.stack([stage.rule.cut(rgb) for rgb in pictures]))
        nearest = (network.head(features) @ means.T).argmax(1).cpu().numpy()
        table.append([title, f"{100 * np.mean(np.array(list(taught))[nearest] == truth):.1f}"])
    return table


def object_speed(shop: Workshop) -> Table:
    crop, planes = read_rgb(min((WHITE / "pen").iterdir())), torch.zeros(2, 3, 224, 224)
    whole = timm.create_model(BACKBONE, pretrained=True, img_size=224, num_classes=0).eval()
    ours = {
        title: Recognizer(object_model(shop, precision=precision), backend="cpu")
        for title, precision in (("FP32", "fp16"), ("INT8", "int8"))
    }
    peers = {
        "DINOv2-small, 224 px, PyTorch": torch.inference_mode()(lambda: whole(planes[:1])),
        "The same, ONNX Runtime": bare_call(to_onnx(whole, whole, {"x": planes}, ["y"]), 224),
    }
    times = side_by_side(peers | {name: lambda r=r: r.classify(crop) for name, r in ours.items()})
    return [
        ["One crop", "Time", *(f"Over our {name}" for name in ours)],
        *([f"`classify`, {name}", f"{times[name]:.1f} ms", "", ""] for name in ours),
        *([p, f"{times[p]:.1f} ms", *(f"{times[p] / times[o]:.1f}x" for o in ours)] for p in peers),
    ]


def object_commands(shop: Workshop) -> Table:
    name = object_model(shop).name.removesuffix("-fp16")
    model, card = shop.copy(name), data.ROOT / "cards/graycard-blue.png"
    costs = {
        "`train`, 360 photos": shop.training_cost(name),
        "`export --int8`": command("export", "--int8", "-m", model),
        "`enroll`, 5 photos": command(
            "enroll", "new", "--force", *_spread(WHITE / "pen", 5), "-m", model
        ),
        "`run`, one picture: start to exit": command("run", "-m", model, "--source", card),
        "`eval`, 360 photos": command("eval", data.ROOT / "objects/sun", "-m", model),
        "`calibrate`, one picture": command("calibrate", "a", "-m", model, "--source", card),
    }
    return cost_table(costs)
