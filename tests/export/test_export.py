import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from scenes import SIGNS, photo

from sillnet_edge import Recognizer
from sillnet_edge.errors import DisagreementError
from sillnet_edge.export import agreement, precision
from sillnet_edge.runtime.backends.choice import Graphs
from sillnet_edge.runtime.backends.engine_builder import build_engine
from sillnet_edge.store.folder import Model


def graph_of(folder, role):
    return onnx.load_from_string(Model.open(folder).read_graph(role))


@pytest.mark.parametrize(
    "role", ["fp32", "fp16", "int8", "finder-fp32", "finder-fp16", "aligner-fp16", "verifier-fp16"]
)
def test_tensorrt_builds_every_live_graph(quantised, role):
    trt = pytest.importorskip("tensorrt_rtx")
    model, graph = Model.open(quantised), graph_of(quantised, role)
    shapes = [(1, 480, 864, 3)] if "finder" in role else [(1, 64, 64, 8), (8, 64, 64, 8)]
    shapes = shapes if "-" in role else Graphs.of(model).shapes
    assert len(build_engine(trt, model.read_graph(role), shapes)) > 100_000
    assert [(opset.domain, opset.version) for opset in graph.opset_import] == [("", 18)]
    assert graph.ir_version == 8
    assert [node.op_type for node in graph.graph.node if "pixels" in node.input] == ["Cast"]


def test_fp16_is_in_the_graph(trained):
    graph = graph_of(trained, "fp16").graph
    assert onnx.TensorProto.FLOAT not in {tensor.data_type for tensor in graph.initializer}
    assert [node.op_type for node in graph.node].count("Cast") == 2


def test_int8_is_symmetric_and_spares_the_sensitive_layers(quantised):
    graph = graph_of(quantised, "int8").graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    zero_points = [
        constants[node.input[2]] for node in graph.node if node.op_type == "DequantizeLinear"
    ]
    assert len(zero_points) == 14
    assert all(point.dtype == np.int8 and not point.any() for point in zero_points)
    kinds = [node.op_type for node in graph.node]
    assert kinds.index("GridSample") < kinds.index("QuantizeLinear")
    floats = [
        constants[node.input[1]]
        for node in graph.node
        if node.op_type in ("Conv", "Gemm") and node.input[1] in constants
    ]
    assert {weights.dtype.name for weights in floats} == {"float16"}
    # Casts lie at the two ends of the graph and of its integer chain, and never within that.
    assert kinds.count("Cast") == 4


def test_run_uses_what_was_exported_last(quantised, model):
    with Recognizer(quantised, backend="cpu") as recognizer:
        assert recognizer.precision == "int8"
        assert [recognizer.classify(photo(name)).label for name in SIGNS] == list(SIGNS)
    with Recognizer(model, backend="cpu") as recognizer:
        assert recognizer.precision == "fp32"  # never emulated FP16
        precision.export(model, "int8")
        assert recognizer.classify(photo("stop")).label == "stop"
        assert recognizer.precision == "int8"


@pytest.mark.parametrize("factor", [-1, np.nan])
def test_a_graph_that_disagrees_is_not_kept(model, monkeypatch, factor):
    convert = precision.to_fp16

    def faulty(graph):
        broken = onnx.load_from_string(convert(graph))
        largest = max(broken.graph.initializer, key=lambda tensor: len(tensor.raw_data))
        if largest.dims[0] == 192 and len(largest.raw_data) > 10**6:  # the recogniser's last layer
            largest.raw_data = (numpy_helper.to_array(largest) * np.float16(factor)).tobytes()
        return broken.SerializeToString()

    before = Model.open(model)
    monkeypatch.setattr(precision, "to_fp16", faulty)
    with pytest.raises(DisagreementError, match="fp16 graph: same answer on"):
        precision.export(model, "fp16")
    assert Model.open(model) == before


@pytest.mark.parametrize("is_int8_sound", [True, False])
def test_a_bare_export_keeps_each_precision_that_passes(model, monkeypatch, caplog, is_int8_sound):
    if not is_int8_sound:
        monkeypatch.setitem(agreement._LIMITS, "int8", (1.0, 0.0))
    precision.export(model)
    files = Model.open(model).manifest.files
    assert ("fp16" in files, "int8" in files) == (True, is_int8_sound)
    assert ("Leaving out int8" in caplog.text) != is_int8_sound
    with Recognizer(model, backend="cpu") as recognizer:
        assert recognizer.precision == ("int8" if is_int8_sound else "fp32")


def test_graphs_carry_no_paths_from_the_training_machine(trained):
    assert not any(b"sillnet_edge/" in path.read_bytes() for path in trained.glob("*.onnx"))
