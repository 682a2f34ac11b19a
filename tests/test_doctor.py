import json
import os
import sys

import pytest

from sillnet_edge.doctor import machine
from sillnet_edge.support import extras


@pytest.mark.parametrize(
    ("installed", "on_jetson", "fix"),
    [
        (
            {"onnxruntime": "1", "onnxruntime-gpu": "1"},
            False,
            "pip uninstall -y onnxruntime onnxruntime-gpu &&",
        ),
        (
            {"opencv-python": "4", "opencv-python-headless": "4"},
            False,
            "pip uninstall -y opencv-python opencv",
        ),
        ({"numpy": "2.2.6"}, True, 'pip install "numpy>=1.26,<2"'),
        ({"tensorrt-cu13": "11"}, True, "pip uninstall -y tensorrt tensorrt-cu13"),
        ({"numpy": "2.2.6", "tensorrt-cu13": "11"}, False, ""),
    ],
)
def test_clashing_packages(installed, on_jetson, fix):
    [finding] = machine.check_packages(installed, on_jetson)
    assert finding.state == ("broken" if fix else "ok")
    assert finding.fix.startswith(fix)


@pytest.mark.parametrize(
    ("speed", "may_open", "states"), [("5000", True, ["ok", "ok"]), ("480", False, ["broken"] * 2)]
)
def test_usb_speed_and_permissions(tmp_path, monkeypatch, speed, may_open, states):
    for port, product in (("2-1", "0b3a"), ("2-2", "0aaa")):
        device = tmp_path / "sys/bus/usb/devices" / port
        (device / f"{port}:1.0/video4linux/video2").mkdir(parents=True)
        for name, text in (("idVendor", "8086"), ("idProduct", product), ("speed", speed)):
            (device / name).write_text(text + "\n")
    monkeypatch.setattr(os, "access", lambda *_: may_open)
    assert [finding.state for finding in machine.check_usb(tmp_path)] == states


def test_the_fastest_power_mode_is_found_by_name(tmp_path):
    modes = tmp_path / "nvpmodel.conf"
    names = ("15W", "25W", "MAXN_SUPER", "7W")
    modes.write_text(
        "".join(f"< POWER_MODEL ID={i} NAME={name} >\n" for i, name in enumerate(names))
    )
    assert next(machine.check_power("NV Power Mode: 15W\n0", modes)).fix == "sudo nvpmodel -m 2"
    assert next(machine.check_power("NV Power Mode: MAXN_SUPER\n2", modes)).state == "ok"


@pytest.mark.parametrize(("revision", "state"), [("3.0", "broken"), ("4.3", "ok")])
def test_jetpack_6_0_is_too_old(revision, state):
    assert machine.check_jetpack(f"# R36 (release), REVISION: {revision}, GCID: 1").state == state


def test_a_jetson_gets_its_own_install_command(monkeypatch):
    monkeypatch.setattr(extras, "is_jetson", lambda: True)
    assert extras.install_command("tensorrt") == "make jetson EXTRAS=tensorrt"


def diagnose(cli, folder, monkeypatch, **modules):
    for name, text in modules.items():
        (folder / f"{name}.py").write_text(text)
    monkeypatch.setattr(sys, "path", [str(folder), *sys.path])
    done = cli("doctor", "--json")
    findings = json.loads(done.stdout)
    assert done.returncode == any(finding["state"] == "broken" for finding in findings)
    return {f["topic"]: f for f in reversed(findings)}


def test_it_survives_libraries_that_raise_or_abort_at_import(cli, tmp_path, monkeypatch):
    found = diagnose(
        cli,
        tmp_path,
        monkeypatch,
        cv2="raise ImportError('numpy.core.multiarray failed to import')",
        onnxruntime="import os; os.abort()",
    )
    assert found["OpenCV"]["state"] == found["ONNX Runtime"]["state"] == "broken"
    assert "multiarray" in found["OpenCV"]["detail"]
    assert "Aborted" in found["ONNX Runtime"]["detail"]
    assert found["packages"]["state"] == "ok"


@pytest.mark.parametrize("works", [True, False])
def test_it_runs_an_engine_and_takes_a_frame(cli, tmp_path, monkeypatch, works):
    pytest.importorskip("virtual_camera")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    stand_ins = f"""
import atexit, sys
if sys.orig_argv[-2] == "4":
    import fake_gpu, pytest
    fake_gpu.FakeGpu(pytest.MonkeyPatch()).distort = lambda output: output * {works}
if sys.orig_argv[-2] == "5":
    import scenes, virtual_camera
    camera = virtual_camera.VirtualD435i(scenes.scene()).install()
    atexit.register(camera.close)
    camera.is_silent = not {works}
"""
    found = diagnose(cli, tmp_path, monkeypatch, sitecustomize=stand_ins)
    assert ("runs an engine" if works else "0 in place of 20") in found["TensorRT"]["detail"]
    assert ("a frame came" if works else "stopped sending") in found["camera"]["detail"]
    assert found["camera"]["state"] == ("ok" if works else "broken")
