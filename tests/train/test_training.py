from pathlib import Path

import numpy as np
import pytest
from PIL import ImageDraw
from safetensors.numpy import load_file
from scenes import SIGNS, photo, placard, save, scene

from sillnet_edge import InputError, Recognizer, enroll
from sillnet_edge.data.drawings import prepare_drawing
from sillnet_edge.runtime import kinds
from sillnet_edge.runtime.backends.onnx_runtime import cpu_session
from sillnet_edge.store.folder import Model
from sillnet_edge.train import commands, dataset
from sillnet_edge.train.options import TrainOptions
from sillnet_edge.train.symbols.pretrain.recipe import INPUT_SIZES, Recipe
from sillnet_edge.vision.resize import stretch

torch = pytest.importorskip("torch")

from sillnet_edge.train.common import losses  # noqa: E402
from sillnet_edge.train.finder.network import FinderNet  # noqa: E402
from sillnet_edge.train.symbols import base, learn, network, shipped, tuning  # noqa: E402
from sillnet_edge.train.symbols.pretrain import loop  # noqa: E402
from sillnet_edge.train.symbols.render.renderer import Renderer  # noqa: E402
from sillnet_edge.train.symbols.synthetic.fonts import find_fonts  # noqa: E402
from sillnet_edge.train.verifier.networks import PairNets  # noqa: E402


@pytest.fixture
def data(tmp_path):
    for name in ("stop", "turn-left", "turn-right"):
        save(tmp_path / f"data/{name}.png", SIGNS[name])
        for seed in range(4):
            save(tmp_path / f"data/{name}/{seed}.jpg", photo(name, seed=seed))
    save(tmp_path / "rooms/a.jpg", scene())
    return tmp_path / "data"


@pytest.fixture
def fonts():
    try:
        find_fonts(Path("/usr/share/fonts"))
    except InputError as reason:
        pytest.skip(str(reason))


def test_the_layout_is_understood(data):
    save(data / "yield/drawn.png", placard("Y"))
    save(data / "_unknown/wall.jpg", scene())
    save(data / "e\u0301tape.PNG", placard("E"))
    for junk in ("._stop.png", "Thumbs.db", "stop/notes.txt", "__MACOSX/stop.png", ".git/a.png"):
        (data / junk).parent.mkdir(exist_ok=True)
        (data / junk).write_text("junk")
    found = dataset.from_folder(data, None)
    drawn = {
        name: [example.drawn for example in examples] for name, examples in found.classes.items()
    }
    assert list(drawn) == ["stop", "turn-left", "turn-right", "yield", "\u00e9tape"]
    assert (drawn["stop"], drawn["yield"], len(found.unknown)) == ([True] + [False] * 4, [True], 1)


def test_a_doubtful_layout_stops_training(data):
    stray = save(data / "IMG_2041.JPG", photo("stop"))
    with pytest.raises(InputError, match=r"IMG_2041\.JPG looks like a photo"):
        dataset.from_folder(data, None)
    for path in (stray, data / "stop.png", data / "turn-left.png"):
        path.unlink()
    with pytest.raises(InputError, match=r"turn-right\.png counts as a drawing.*--kind"):
        dataset.from_folder(data, None)
    assert len(dataset.from_folder(data, kinds.named("symbols")).classes) == 3
    (data / "turn-right.png").rename(data / "turn-right/drawing.png")
    assert dataset.from_folder(data, None).kind.name == "objects"
    save(data / "stop/drawing.png", SIGNS["stop"])
    assert dataset.from_folder(data, None).kind.name == "symbols"


def test_force_keeps_what_was_taught_on_site_and_a_running_recognizer_follows(model, data):
    dock = placard("D7")
    enroll("dock", [photo(dock, seed=seed) for seed in range(3)], model)
    enroll("_unknown", [photo("limit-30")], model)
    (model / "notes.txt").write_text("mine")
    with Recognizer(model) as recognizer:
        assert recognizer.process(photo("stop")).objects[0].label == "stop"
        retrained = commands.train(data, model, force=True, steps=10)
        assert retrained.class_names == ["stop", "turn-left", "turn-right", "dock"]
        assert [recognizer.classify(photo(s, seed=7)).label for s in (dock, "stop", "caution")] == [
            "dock",
            "stop",
            None,
        ]
        assert recognizer.process(scene(("stop", 90, 60, 70))).objects[0].label == "stop"
    assert len(retrained.manifest.unknown) == 1
    listed = retrained.manifest.kept_names()
    assert {path.name for path in model.iterdir()} == listed | {
        ".lock",
        "manifest.json",
        "notes.txt",
    }
    stored = dataset.TrainingSet()
    stored.add_stored(Model.open(model), enrolled_only=False)
    assert [len(examples) for examples in stored.classes.values()] == [5, 5, 5, 3]


def test_what_train_left_out_stays_out_and_a_retrain_repeats_its_options(
    data, tmp_path, caplog, monkeypatch
):
    model, misfiled = tmp_path / "model", photo("turn-left", seed=6)
    save(data / "stop/misfiled.jpg", misfiled)
    save(data / "stop/halt.jpg", photo(halt := placard("HALT", "white", "red")))
    patched = SIGNS["turn-right"].copy()
    ImageDraw.Draw(patched).ellipse((40, 150, 70, 180), "white")
    save(data / "_unknown/frame.jpg", scene((patched, 300, 200, 90)))
    commands.train(data, model, input_size=48, steps=2)
    assert "Some photos of 'stop' look like 'turn-left'" in caplog.text
    enroll("stop", [photo("stop", seed=20)], model)
    with Recognizer(model) as recognizer:
        assert recognizer.classify(misfiled).label == "turn-left"
        assert recognizer.classify(photo(halt, seed=3)).label == "stop"
        assert not any(r.label for r in recognizer.process(scene((patched, 300, 200, 90))).objects)

    def stop_before_tuning(training_set, options):
        assert (options.input_size, options.steps) == (48, 2)
        assert [example.source for example in training_set.excluded["stop"]] == ["misfiled.jpg"]
        raise KeyboardInterrupt

    monkeypatch.setattr(learn, "learn", stop_before_tuning)
    with pytest.raises(KeyboardInterrupt):
        commands.train(None, model)
    assert TrainOptions().repeating(Model.open(model).manifest, ["input_size"]).input_size is None


@pytest.mark.parametrize(("gain_needed", "size"), [(-1, 96), (1, 48)])
def test_fine_print_gets_the_larger_input_if_that_gains_enough(monkeypatch, gain_needed, size):
    """A real gain shows only after minutes of tuning, so the bar is moved instead."""
    monkeypatch.setattr(tuning, "_WORTH_THE_COST", gain_needed)
    texts = ("MAXIMUM LOAD 300 KG PER BAY", "MAXIMUM LOAD 800 KG PER BAY")
    classes = {text: [dataset.Example(np.asarray(placard(text, aspect=3)))] for text in texts}
    start, options = base.Base.load(shipped.BASE), TrainOptions(device="cpu", steps=2)
    assert tuning.tune(start, dataset.TrainingSet(classes), options).input_size == size


def test_the_shipped_weights_are_small():
    assert base.SHIPPED.stat().st_size < 10_000_000
    assert {t.dtype for t in base.read_tensors(base.SHIPPED)[0].values() if t.ndim > 1} == {
        torch.float16,
        torch.uint8,
    }


@torch.no_grad()
def test_the_base_separates_light_from_content():
    net = base.Base.load(base.SHIPPED).network
    crops = [photo("stop"), photo("stop", (1, 0.6, 0.3)), photo("turn-left")]
    pixels = torch.tensor(np.stack([stretch(crop, 48) for crop in crops]))
    semantic, illumination, _ = net.separate(pixels)
    assert torch.allclose(net(pixels), net.embed(network.mix(semantic, illumination)), atol=1e-4)
    assert (illumination[0] - illumination[1]).abs().mean() > 0.01
    exchanged = net.embed(network.mix(semantic[:1], illumination[2:]))
    same, other = (net(pixels) @ exchanged.T).flatten()[[0, 2]]
    assert same > 0.9 > 0.3 > other


def test_the_renderer_never_flips_and_knows_where_it_put_the_drawing():
    halves = np.full((64, 64, 4), 255, np.uint8)
    halves[:, 32:, :3] = 0
    drawing, renderer = prepare_drawing(halves, 48), Renderer(48)
    torch.manual_seed(0)
    inputs = [torch.tensor(part).expand(200, *part.shape) for part in drawing]
    photos, placements = renderer(*inputs, renderer.roll(200))
    assert (torch.det(placements[:, :, :2]) > 0).all()
    assert 0 <= photos.min() < photos.max() <= 255
    straight = network.CompactNet().transformer.warp(
        photos.permute(0, 3, 1, 2), placements.flatten(1)
    )
    left, right = (
        straight[:, :, 8:32, columns].mean((1, 2, 3)) for columns in (slice(6, 16), slice(24, 34))
    )
    assert (left > right).float().mean() > 0.98


@pytest.mark.parametrize("size", INPUT_SIZES)
def test_the_shipped_renderers_are_those_of_the_code(size):
    torch.manual_seed(0)
    renderer, (rgba, traits) = Renderer(size), prepare_drawing(np.asarray(SIGNS["stop"]), size)
    inputs = {"rgba": np.stack([rgba] * 16), "traits": np.stack([traits] * 16)}
    inputs["numbers"] = renderer.roll(16).numpy()
    [rendered] = cpu_session(shipped.renderer(size)).run(None, inputs)
    expected = renderer(*map(torch.from_numpy, inputs.values()))[0].numpy()
    assert np.abs(rendered - expected).mean() < 0.05, "run make graphs"


@torch.no_grad()
def test_the_shipped_graphs_are_those_of_the_code():
    loaded, pair = base.Base.load(shipped.BASE), PairNets.load()
    graphs = shipped.base_graphs(load_file(shipped.BASE)) | shipped.classless_graphs()
    random = np.random.default_rng(0)
    for role, module, shape in [
        ("fp32", loaded.network, (48, 48, 3)),
        ("extractor", lambda pixels: loaded.network.separate(pixels)[0], (48, 48, 3)),
        ("finder-fp32", FinderNet.load("symbols"), (64, 80, 3)),
        ("aligner-fp32", pair.aligner, (64, 64, 8)),
        ("verifier-fp32", lambda pixels: pair.verifier(pixels)[0], (64, 64, 8)),
    ]:
        pixels = random.integers(256, size=(3, *shape), dtype=np.uint8)
        output = cpu_session(graphs[role]).run(None, {"pixels": pixels})[0]
        assert np.allclose(output, module(torch.from_numpy(pixels)), atol=2e-3), "run make graphs"


def test_pida_is_the_distance_from_the_class_mean():
    features = torch.tensor([0.0, 1.0, 0.7, 0.7]).view(4, 1, 1, 1)
    assert losses.pida(features, torch.tensor([0, 0, 1, 1])).item() == pytest.approx(
        0.25, abs=0.001
    )


@pytest.mark.usefixtures("fonts")
def test_a_resumed_pretraining_equals_an_unbroken_one(data, tmp_path, monkeypatch):
    def pretrain(name, recipe=Recipe(4, 24, 16, 3), **options):  # noqa: B008
        return commands.pretrain(
            data, tmp_path / "rooms", tmp_path / name, recipe, device="cpu", **options
        )

    def killed_after_saving(*arguments):
        save_checkpoint(*arguments)
        if arguments[-1] == 2:
            raise KeyboardInterrupt

    unbroken, save_checkpoint = pretrain("a"), loop._save
    with monkeypatch.context() as patch:
        patch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
        patch.setattr(loop, "_save", killed_after_saving)
        with pytest.raises(KeyboardInterrupt):
            pretrain("b")
    with pytest.raises(InputError, match="--resume"):
        pretrain("b")
    with pytest.raises(InputError, match="resume with the same"):
        pretrain("b", Recipe(4, 24, 16, 4), resume=True)
    assert pretrain("b", resume=True).read_bytes() == unbroken.read_bytes()
    assert base.Base.load(unbroken).repository.shape == (12, 3, 40, 40)


@pytest.mark.usefixtures("fonts")
def test_the_verifier_can_be_remade(data, tmp_path):
    made = commands.pretrain_verifier(
        data, tmp_path / "rooms", tmp_path / "v", steps=2, batch=16, families=2, device="cpu"
    )
    odds, places = PairNets.load(made).verifier(torch.zeros(2, 64, 64, 8))
    assert (odds.shape, places.shape, odds.isfinite().all()) == ((2, 1), (2, 64), True)


@pytest.mark.usefixtures("fonts")
@pytest.mark.parametrize("kind", ["symbols", "objects"])
def test_a_finder_can_be_remade(data, tmp_path, kind):
    (tmp_path / "rooms/boxes.csv").write_text("file,x1,y1,x2,y2\na.jpg,10,10,50,50\n")
    if kind == "objects":
        data = tmp_path / "things"
        save(data / "1.png", np.pad(photo("stop"), ((40, 40), (40, 40), (0, 0))))
    rooms, small = [tmp_path / "rooms"], {"steps": 2, "batch": 16, "families": 4}
    made = commands.pretrain_finder(data, rooms, tmp_path / "f", kind=kind, device="cpu", **small)
    maps = FinderNet.load(kind, made)(torch.tensor(scene()[None]))
    assert maps.shape == (1, {"symbols": 5, "objects": 21}[kind], 60, 80)
    assert maps.isfinite().all()
