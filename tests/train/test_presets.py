import os
import subprocess
import sys
from dataclasses import replace

import pytest
from scenes import SIGNS, photo, save

from sillnet_edge import InputError, Recognizer, enroll
from sillnet_edge.export.precision import export
from sillnet_edge.runtime.backends.engine_builder import build_engine
from sillnet_edge.train import commands
from sillnet_edge.train.symbols.pretrain.recipe import Architecture, Recipe

torch = pytest.importorskip("torch")

from sillnet_edge.train.symbols.base import Base  # noqa: E402
from sillnet_edge.train.symbols.paper.network import PublishedNet  # noqa: E402

NAMES = ["caution", "stop", "turn-left"]


@pytest.fixture
def data(tmp_path):
    for name in NAMES:
        save(tmp_path / f"data/{name}.png", SIGNS[name])
        for seed in range(4):
            save(tmp_path / f"data/{name}/{seed}.jpg", photo(name, seed=seed))
    return tmp_path / "data"


def test_the_paper_preset_has_the_published_layers_and_settings():
    recipe, network = Recipe.of("paper"), PublishedNet(64)
    assert (recipe.batch, recipe.adam_rate, recipe.symbols, recipe.length(160)) == (
        16,
        1e-4,
        0,
        3000,
    )

    def convolutions(part):
        layers = (layer for layer in part.modules() if isinstance(layer, torch.nn.Conv2d))
        return [(layer.out_channels, layer.kernel_size[0]) for layer in layers]

    assert convolutions(network.extractor) == [
        (100, 5),
        (150, 5),
        (200, 3),
        (150, 3),
        (100, 3),
        (6, 3),
    ]
    assert convolutions(network.classifier) == [
        (100, 5),
        (150, 5),
        (200, 5),
        (250, 3),
        (300, 3),
        (100, 3),
    ]


def test_the_paper_preset_pretrains_trains_exports_and_runs(data, tmp_path):
    narrow = replace(
        Recipe.of("paper", 40), architecture=Architecture("paper", 32, 0.1), adam_rate=2e-3
    )
    base, model = commands.pretrain(data, None, tmp_path / "base", narrow), tmp_path / "model"
    with pytest.raises(InputError, match="pretrain --preset paper"):
        commands.train(data, model, preset="paper")
    commands.train(data, model, preset="paper", base=base, steps=30)
    enroll("first-aid", [save(tmp_path / "aid.png", SIGNS["first-aid"])], model, force=True)
    graphs = [export(model, precision).graph.read_bytes() for precision in ("fp16", "int8")]
    with Recognizer(model, backend="cpu") as recognizer:
        assert [recognizer.classify(photo(name, seed=9)).nearest for name in NAMES] == NAMES
    trt = pytest.importorskip("tensorrt_rtx")
    assert all(len(build_engine(trt, graph, [(1, 32, 32, 3)])) > 10_000 for graph in graphs)


_WORKER = """
import sys, torch
from sillnet_edge.cli.app import main
from sillnet_edge.train.symbols.pretrain import loop

separate = loop.separate

def watched(corpus, *rest):
    make, first = corpus.batch, []
    corpus.batch = lambda size: first.append(made := make(size)) or made
    model = separate(corpus, *rest)
    seen = {"weights": dict(model.named_parameters()), "pixels": first[0].pixels}
    torch.save(seen, f"worker-{torch.distributed.get_rank()}.pt")
    return model

loop.separate = watched
main()
"""


def test_two_workers_learn_one_model_from_different_pictures(data, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    (tmp_path / "worker.py").write_text(_WORKER)
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launch += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    options = [
        "--symbols",
        "0",
        "--steps",
        "3",
        "--batch",
        "16",
        "--tensorboard",
        "logs",
        "--device",
        "cpu",
    ]
    done = subprocess.run(
        [*launch, "worker.py", "pretrain", data, *options],
        cwd=tmp_path,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    first, second = (torch.load(tmp_path / f"worker-{rank}.pt") for rank in (0, 1))
    assert len(first["pixels"]) == 8
    assert not torch.equal(first["pixels"], second["pixels"])
    assert all(
        torch.equal(value, second["weights"][name]) for name, value in first["weights"].items()
    )
    assert len(Base.load(tmp_path / "base.safetensors").repository) == 12
    assert [
        e.step for e in EventAccumulator(str(tmp_path / "logs")).Reload().Scalars("exchange")
    ] == [1, 2, 3]
