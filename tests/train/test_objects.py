import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import PARTS, lit, phone_shot, save, surface, wall, with_card

from sillnet_edge import InputError, Recognizer, calibrate, enroll
from sillnet_edge.data.examples import Example, photo_example
from sillnet_edge.export.int8 import to_int8
from sillnet_edge.export.precision import export
from sillnet_edge.runtime.backends.engine_builder import build_engine
from sillnet_edge.runtime.backends.onnx_runtime import run_on_cpu
from sillnet_edge.runtime.capture import capture
from sillnet_edge.runtime.editing.enrolment import remove_class
from sillnet_edge.runtime.finding.interface import Proposal
from sillnet_edge.runtime.finding.suppression import WORTH_SHOWING
from sillnet_edge.runtime.kinds.objects.cutout import Cutout
from sillnet_edge.runtime.kinds.objects.finder import with_depth
from sillnet_edge.runtime.kinds.objects.kind import KIND as OBJECTS
from sillnet_edge.runtime.sources.interface import Frame, Source
from sillnet_edge.store.folder import Model
from sillnet_edge.store.manifest import Jitter
from sillnet_edge.train import commands, dataset
from sillnet_edge.train.objects.validation import has_one_light, hold_out
from sillnet_edge.train.options import JitterResult
from sillnet_edge.vision.crop import BenchRule, ThingRule
from sillnet_edge.vision.geometry import Box
from sillnet_edge.vision.lens import Intrinsics
from sillnet_edge.vision.resize import resize

TAUGHT = ["bolt", "bracket", "fuse", "washer"]
WOOD, DIM = {"colour": (150, 130, 100)}, {"gains": (0.15, 0.2, 0.3)}


def write_photos(folder, seeds, **light):
    for name in TAUGHT:
        for seed in seeds:
            save(folder / name / f"IMG_{2000 + seed}.JPG", phone_shot(name, seed, **light))
    return folder


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    write_photos(folder / "train", range(3))
    write_photos(folder / "val", [7, 8], gains=(1, 0.8, 0.5))
    return folder


@pytest.fixture(scope="module")
def small_backbone(tmp_path_factory):
    """A local file of random weights, for tests of everything but accuracy."""
    timm = pytest.importorskip("timm")
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("backbone") / "test_resnet.safetensors"
    save_file(timm.create_model("test_resnet", zero_init_last=False).state_dict(), path)
    return path


def test_phone_shots_and_tight_crops_at_any_angle_agree(parts_model):
    with Recognizer(parts_model) as recognizer:
        for name in TAUGHT:
            pictures = [
                phone_shot(name, 11),
                phone_shot(name, 12, **WOOD),
                phone_shot(name, 13, **DIM),
            ]
            pictures += [surface((name, 0, 0, 90, turn), size=(90, 90)) for turn in (0, 70, 200)]
            assert [reading.label for reading in recognizer.classify_many(pictures)] == [name] * 6
        strangers = [phone_shot("key"), surface(), surface(**WOOD), np.zeros((50, 50, 3), np.uint8)]
        assert [recognizer.classify(picture).label for picture in strangers] == [None] * 4


def test_flat_parts_are_found_on_a_plain_bench_with_or_without_depth(parts_model):
    placed = [("washer", 40, 40, 70, 0), ("bolt", 300, 60, 130, 50), ("fuse", 420, 300, 100, 170)]
    depth = np.full((480, 640), 0.6, np.float32)
    depth[310:390, 430:510] = 0.56  # only the fuse stands out
    with Recognizer(parts_model) as recognizer:
        for options in ({}, {"depth": depth, "intrinsics": (600, 600, 320, 240)}):
            found = {
                r.label: r
                for r in recognizer.process(surface(*placed), track=False, **options).objects
            }
            assert set(found) == {"washer", "bolt", "fuse"}
            for name, left, top, width, _ in placed:
                assert found[name].box.iou(Box(left, top, left + width, top + width)) > 0.4
        assert found["fuse"].position[2] == pytest.approx(0.56)
        assert recognizer.process(surface(), track=False).objects == []


def test_parts_are_found_on_a_busy_cloth(parts_model):
    checked = partial(surface, colour=(215, 205, 185), checks=(150, 175, 150))
    frame = checked(("washer", 60, 60, 80, 0), ("fuse", 380, 260, 130, 30))
    with Recognizer(parts_model) as recognizer:
        found = recognizer.process(frame, track=False).objects
        assert sorted(r.label for r in found if r.label) == ["fuse", "washer"]
        assert not any(r.label for r in recognizer.process(checked(), track=False).objects)


def test_a_stranger_that_touches_a_part_is_seen(parts_model):
    frame = surface(("washer", 200, 200, 80, 0), ("key", 268, 180, 120, 0))
    with Recognizer(parts_model) as recognizer:
        found = sorted(recognizer.process(frame, track=False).objects, key=lambda r: r.box.x1)
    assert [reading.label for reading in found] == ["washer", None]


def test_two_sizes_of_one_part_are_told_apart_by_depth(parts_model, tmp_path):
    model, lens = shutil.copytree(parts_model, tmp_path / "model"), Intrinsics(600, 600, 320, 240)

    def frame(width, distance):
        rgb = surface(("washer", 280, 200, width, 0))
        return Frame(rgb, 0.0, "", np.full((480, 640), distance, np.float32), lens)

    class Still(Source):
        def __init__(self, shown):
            self.shown = shown

        def __iter__(self):
            yield self.shown

    remove_class("washer", model)
    for name, width in (("m6", 60), ("m8", 84)):
        enroll(name, capture(name, Still(frame(width, 0.12)), tmp_path / "data", count=1), model)
    with Recognizer(model) as recognizer:

        def seen(width, distance):
            rgb, _, _, depth, *_ = frame(width, distance)
            [found] = recognizer.process(rgb, depth, lens, track=False).objects
            return found

        assert [seen(70, distance).label for distance in (0.103, 0.144)] == ["m6", "m8"]
        assert seen(70, 0.3).label is None
        assert "mm long" in seen(70, 0.3).reason
        [without_depth] = recognizer.process(frame(70, 1).rgb, track=False).objects
        assert without_depth.label in ("m6", "m8")


def test_enroll_eval_and_inspect_need_no_torch(cli, parts_model, data, tmp_path):
    model = shutil.copytree(parts_model, tmp_path / "model")

    def run(*arguments):
        done = cli(*arguments, cwd=tmp_path, without=["torch", "timm"])
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("enroll", "key", save(tmp_path / "key.jpg", phone_shot("key")))
    assert json.loads(run("eval", data, "--json"))["images"] == 8  # val, not train
    assert run("inspect", save(tmp_path / "other.jpg", phone_shot("key", 5))).startswith("key ")
    enroll("_unknown", [phone_shot("bolt", 3)], model)
    assert {picture.enrolled for picture in Model.open(model).manifest.unknown} == {True}


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_every_precision_agrees_and_builds(parts_model, tmp_path, precision):
    model = shutil.copytree(parts_model, tmp_path / "model")
    graph = export(model, precision).graph.read_bytes()
    with Recognizer(model, backend="cpu") as recognizer:
        assert [recognizer.classify(phone_shot(name, 9)).label for name in TAUGHT] == TAUGHT
    trt = pytest.importorskip("tensorrt_rtx")
    assert len(build_engine(trt, graph, [(1, 126, 126, 3)])) > 10**7


def test_a_convolutional_backbone_quantises_too():
    model = Model.open(Path(__file__).parents[1] / "fixtures" / "format-2-objects")
    fp32, crops = model.read_graph("fp32"), model.read_arrays("probes")["pixels"]
    plan = OBJECTS.int8_plan(onnx.load_from_string(fp32).graph)
    for graph in to_int8(fp32, plan, crops):
        kinds = [node.op_type for node in onnx.load_from_string(graph).graph.node]
        assert kinds.index("Conv") < kinds.index("QuantizeLinear")  # pixels are prepared in floats
        assert np.median((run_on_cpu(graph, crops) * run_on_cpu(fp32, crops)).sum(1)) > 0.98


def test_retraining_keeps_the_site(data, small_backbone, tmp_path):
    model, options = tmp_path / "model", {"backbone": small_backbone, "input_size": 48, "steps": 2}
    card = save(tmp_path / "card.png", lit(with_card(surface()), (1.2, 1, 0.6)))
    warm = calibrate("warm", model, source=card, roi="270,190,100,100")
    commands.train(data, model, light="warm", **options)
    enroll("key", [save(tmp_path / "key.png", PARTS["key"])], model)
    with pytest.raises(InputError, match="give it again with --backbone"):
        commands.train(None, model)
    again = commands.train(None, model, tensorboard=tmp_path / "logs", **options)
    assert (again.manifest.kind, again.class_names) == ("objects", [*TAUGHT, "key"])
    assert again.manifest.reference_light == warm.rgb
    with Recognizer(model, light="warm") as recognizer:
        assert recognizer.gains == pytest.approx(
            [1, 1, 1]
        )  # the photos' own light needs no correction
    assert str(tmp_path.parent).encode() not in (model / "manifest.json").read_bytes()
    assert list((tmp_path / "logs").glob("events.*"))


def test_workers_share_a_study_and_a_later_run_resumes_it(cli, data, small_backbone, tmp_path):
    def tune(trials):
        options = ("--backbone", small_backbone, "--input-size", 32, "--trials", trials)
        quick = (
            "import torch; torch.set_num_threads(1)\n"
            "from sillnet_edge.train.objects import jitter_search, strangers\n"
            "from sillnet_edge.runtime.kinds.objects import enrolment\n"
            "jitter_search._RUNGS, strangers._THINGS, enrolment._CLASS_VIEWS = (0, 1), 4, 6"
        )
        done = cli("tune", data, "--val", data / "val", *options, cwd=tmp_path, setup=quick)
        assert done.returncode == 0, done.stderr
        return [line.split(":")[0] for line in done.stderr.splitlines() if line.startswith("Trial")]

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(tune, [4, 4])
    assert len(first + second) in (4, 5)
    trials = first + second + tune(7)
    assert sorted(trials) == [f"Trial {number}" for number in range(7)]
    assert json.loads((tmp_path / "tuned.json").read_text())["trials"] == 7


def test_tune_never_scores_on_what_it_learns_from(data, tmp_path):
    pytest.importorskip("timm")
    with pytest.raises(InputError, match="--val repeats a photo"):
        commands.tune(data / "train", data / "train", tmp_path / "tuned.json")


@pytest.mark.parametrize(
    ("accuracy", "wins"), [(0.85, False), (0.9, False), (0.92, False), (0.94, True)]
)
def test_the_vectors_stay_unless_jitter_clearly_wins(accuracy, wins):
    assert bool(JitterResult(1, Jitter(0.1, 0.2, 0.3, 0.1), accuracy, 0.9, 100, 20).winner) == wins


def test_near_duplicates_are_held_out_together():
    poses = [(100 + 30 * n, 60, 120, 36 * n) for n in range(10)]
    frames = [
        (pose, surface(("bracket", pose[0] + n, *pose[1:]), seed=n))
        for pose in poses
        for n in range(3)
    ]
    examples = [photo_example(frame, OBJECTS.trim) for _, frame in frames]
    pose_of = {id(example): pose for example, (pose, _) in zip(examples, frames, strict=True)}
    kept, held = ({pose_of[id(e)] for e in part} for part in hold_out(examples, 0))
    assert (len(kept), len(held)) == (8, 2)
    assert hold_out(examples[:3] * 5, 0)[1] == []


def test_one_light_is_told_from_several():
    def photos(*lights):
        return [
            photo_example(phone_shot("fuse", n, gains=g), OBJECTS.trim)
            for n, g in enumerate(lights * 3)
        ]

    assert has_one_light(photos((1, 1, 1), (0.95, 0.95, 0.93)))
    assert not has_one_light(photos((1, 1, 1), (1, 0.8, 0.5)))
    assert not has_one_light(photos((1, 1, 1), (0.4, 0.4, 0.4)))


def test_a_stray_file_or_option_stops_training(data, tmp_path):
    folder = shutil.copytree(data / "train", tmp_path / "data")
    with pytest.raises(InputError, match="--preset and --width are for drawings"):
        commands.train(folder, tmp_path / "model", preset="paper")
    with pytest.raises(InputError, match="'resnet19' is not a backbone"):
        commands.train(folder, tmp_path / "model", backbone="resnet19")
    save(folder / "overview.jpg", surface(("bolt", 50, 50, 200, 0)))
    with pytest.raises(InputError, match=r"overview\.jpg counts as a drawing.*--kind objects"):
        dataset.from_folder(folder, None)


def test_depth_adds_what_colour_missed_but_does_not_join_two_things():
    pair = [Proposal(Box(100, 100, 160, 160), 0.8), Proposal(Box(160, 100, 220, 160), 0.8)]
    joined, missed = Box(98, 98, 222, 162), Box(400, 300, 450, 350)
    shown = [p.box for p in with_depth(pair, [joined, missed]) if p.confidence >= WORTH_SHOWING]
    assert shown == [pair[0].box, pair[1].box, missed]


def test_a_busy_photo_is_not_cut_again():
    busy = np.asarray(wall(200, 200)).copy()
    busy[70:130, 70:130] = 255
    assert (ThingRule(100).cut(busy) == resize(busy, 100, 100)).all()


def test_a_tiny_part_is_framed_as_a_large_one_is():
    shots = [surface(("fuse", 900, 700, width, 0), size=(2048, 1536)) for width in (50, 500)]
    tiny, large = ((ThingRule(70).cut(shot).mean(2) < 140).mean() for shot in shots)
    assert tiny == pytest.approx(large, rel=0.35)


def test_a_small_part_keeps_its_detail():
    shot = surface(("bolt", 1500, 900, 200, 0), size=(2048, 1536))
    assert photo_example(shot, OBJECTS.trim).pixels.shape[0] == 192
    assert (photo_example(shot, OBJECTS.trim).pixels.mean(2) < 120).mean() > 0.1


@given(
    st.integers(1, 300), st.integers(1, 300), st.sampled_from([0, 1, 40, 256]), st.integers(0, 9)
)
def test_any_picture_can_be_framed_and_cut_out(width, height, spread, seed):
    picture = (
        np.random.default_rng(seed)
        .integers(0, spread + 1, (height, width, 3))
        .clip(0, 255)
        .astype(np.uint8)
    )
    for rule in (ThingRule(70), BenchRule(70)):
        assert rule.cut(picture).shape == (70, 70, 3)
    assert OBJECTS.trim(picture).size
    assert Cutout(Example(picture)).cover.shape == (height, width)


def test_a_pan_over_parts_embeds_little_and_still_sees_a_newcomer(parts_model, monkeypatch):
    cloth = partial(surface, size=(720, 480), colour=(215, 205, 185), checks=(150, 175, 150))
    placed = ("washer", 120, 60, 80, 0), ("fuse", 380, 260, 130, 30)
    before, after = cloth(placed[0]), cloth(*placed)
    with Recognizer(parts_model) as recognizer:

        def labels(wide, step):
            objects = recognizer.process(wide[:, 2 * step :][:, :640].copy()).objects
            return sorted(reading.label for reading in objects if reading.label)

        labels(before, 0)
        crops, cut = [], recognizer.stream.cut
        monkeypatch.setattr(recognizer.stream, "cut", lambda *a: crops.extend(a[1]) or cut(*a))
        assert all(labels(before, step) == ["washer"] for step in range(1, 21))
        assert len(crops) <= 15
        assert [labels(after, step) for step in range(21, 25)][-1] == ["fuse", "washer"]


@pytest.mark.parametrize("shape", [(4, 4), (5, 190), (190, 5), (17, 33), (47, 1200)])
def test_a_picture_of_any_shape_can_be_searched(parts_model, shape):
    noise = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    with Recognizer(parts_model) as recognizer:
        for (x1, y1, x2, y2), *_ in recognizer.find(noise):
            assert 0 <= x1 < x2 <= shape[1]
            assert 0 <= y1 < y2 <= shape[0]
        assert not any(reading.label for reading in recognizer.process(noise).objects)
