import numpy as np
import onnxruntime
import pytest
from fake_gpu import FakeGpu
from scenes import SIGNS, photo, scene

from sillnet_edge import InputError, Recognizer, SillnetError
from sillnet_edge.errors import DisagreementError
from sillnet_edge.export.precision import export
from sillnet_edge.runtime.backends import choice


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    fake = FakeGpu(monkeypatch)
    monkeypatch.setattr(choice, "CROP_BATCHES", (1, 8))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    yield fake
    assert (fake.depth, fake.memory, fake.pinned, fake.recordings) == (0, {}, [], {})


def engines(tmp_path):
    return list((tmp_path / "cache").rglob("*.engine"))


def test_replays_graphs_without_allocating(gpu, trained, recognizer):
    crops = [photo(name, seed=seed) for seed in range(3) for name in SIGNS]
    with Recognizer(trained) as fast:
        assert (fast.backend, fast.precision) == ("tensorrt", "fp16")
        before = gpu.allocations, gpu.enqueues
        for count in (1, 3, 8, 19):
            expected = [reading.score for reading in recognizer.classify_many(crops[:count])]
            assert [r.score for r in fast.classify_many(crops[:count])] == pytest.approx(
                expected, abs=0.01
            )
        assert (gpu.allocations, gpu.enqueues) == before
        kept = fast.engine.embed(np.zeros((1, 48, 48, 3), np.uint8))
        copy = kept.copy()
        fast.classify(crops[0])
        assert np.array_equal(kept, copy)
    fast.close()


def test_frames_of_many_sizes_share_one_finder_engine(gpu, trained):
    with Recognizer(trained) as fast:
        for size in ((640, 480), (300, 200), (501, 333)):
            objects = fast.process(scene(("stop", 90, 60, 70), size=size), track=False).objects
            [found] = [reading for reading in objects if reading.label]
            assert found.label == "stop"
            assert list(found.box) == pytest.approx([90, 60, 160, 130], abs=9)
    assert gpu.builds == 4  # the recogniser, the aligner and the verifier have the others


def test_engines_are_cached_and_rebuilt_when_stale(gpu, model, tmp_path):
    def builds_after_opening():
        Recognizer(model, verify=False).close()
        return gpu.builds

    exported = export(model, "fp16")
    assert [a.subject for a in exported.agreements] == ["fp16 graph", "fp16 engine"]
    assert builds_after_opening() == 1
    [engine] = engines(tmp_path)
    first = engine.read_bytes()
    engine.write_bytes(first[:-100])
    assert builds_after_opening() == 2
    gpu.refuses_engines = 1
    assert builds_after_opening() == 3
    gpu.name = "Fake 2"
    assert builds_after_opening() == 4
    [other] = set(engines(tmp_path)) - {engine}
    other.write_bytes(first)  # whole, but built for another GPU
    assert builds_after_opening() == 5
    gpu.trt.__version__ = "11.4.0"
    assert builds_after_opening() == builds_after_opening() == 6
    assert not list(model.glob("*.engine"))


@pytest.mark.parametrize(
    "distort", [lambda o: o * np.float32("nan"), lambda o: o[:1].repeat(len(o), 0)]
)
def test_an_engine_that_answers_wrongly_is_neither_used_nor_cached(gpu, trained, tmp_path, distort):
    gpu.distort = distort
    with pytest.raises(DisagreementError):
        Recognizer(trained, backend="tensorrt")
    with Recognizer(trained) as fallback:
        assert fallback.backend != "tensorrt"
    assert engines(tmp_path) == []


def test_an_int8_engine_that_strays_gives_way_to_fp16(gpu, quantised, monkeypatch, caplog):
    monkeypatch.setitem(choice._ERROR_LIMITS, "int8", 0.0)
    with Recognizer(quantised, verify=False) as fast:
        assert (fast.backend, fast.precision) == ("tensorrt", "fp16")
    assert "Using FP16 for the recogniser" in caplog.text


def test_a_camera_on_the_legacy_stream_does_not_spoil_the_capture(gpu, trained, caplog):
    gpu.shares_legacy_stream = True
    with Recognizer(trained, backend="tensorrt") as fast:
        assert fast.process(scene(("stop", 90, 60, 70))).objects[0].label == "stop"
        assert len(gpu.recordings) >= 3
    assert not caplog.records


@pytest.mark.parametrize(
    ("trouble", "backend", "reason"),
    [
        ({"has_driver": False}, "cpu", "no CUDA GPU"),
        ({"starts_cuda": False}, "cpu", "cannot start CUDA"),
        ({"most_context_rows": 4}, "cpu", "memory for batches of 8"),
        ({"spoils_captures": True}, "tensorrt", "without a CUDA graph"),
        ({"refuses_to_build": lambda shapes: shapes[0][1] > 100}, "tensorrt", "for the finder"),
    ],
)
def test_auto_reaches_a_backend_that_works_and_says_why(
    gpu, trained, caplog, trouble, backend, reason
):
    vars(gpu).update(trouble)
    with Recognizer(trained) as recognizer:
        for size in ((640, 480), (900, 300)):
            found = recognizer.process(scene(("stop", 90, 60, 70), size=size), track=False).objects
            assert [reading.label for reading in found if reading.label] == ["stop"]
        assert recognizer.backend == backend
    assert reason in caplog.text


def test_want_of_memory_does_not_rebuild_a_cached_engine(gpu, trained):
    Recognizer(trained).close()
    gpu.most_context_rows, builds = 0, gpu.builds
    with pytest.raises(SillnetError, match="memory"):
        Recognizer(trained, backend="tensorrt")
    assert gpu.builds == builds


def test_builds_share_their_timings_and_contexts_take_their_own_memory(gpu, trained):
    with Recognizer(trained) as fast:
        assert gpu.context_rows[:2] == [1, 8]
        fast.find(scene())
    assert gpu.timings_given[:2] == [b"", b"."]


def test_a_cuda_fault_is_an_error(gpu, trained):
    with Recognizer(trained) as fast:
        gpu.fault = True
        with pytest.raises(SillnetError, match="CUDA fault"):
            fast.classify(photo("stop"))


def test_tensorrt_8_is_refused(gpu, trained):
    gpu.trt.__version__ = "8.6.2"
    with pytest.raises(InputError, match="too old"):
        Recognizer(trained, backend="tensorrt")


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_that_falls_back_to_the_cpu_is_an_error(trained, monkeypatch):
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("this ONNX Runtime has CUDA")
    with pytest.raises(InputError, match="has no CUDA"):
        Recognizer(trained, backend="cuda")
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    with pytest.raises(InputError, match="cannot start CUDA"):
        Recognizer(trained, backend="cuda")


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_a_real_engine_agrees_with_onnx_runtime(model, precision):
    assert export(model, precision).agreements[-1].subject == f"{precision} engine"
    with Recognizer(model, backend="tensorrt") as fast:
        assert [fast.classify(photo(name)).label for name in SIGNS] == list(SIGNS)
        assert [r.label for r in fast.process(scene(("stop", 90, 60, 70))).objects] == ["stop"]
