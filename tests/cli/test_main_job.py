"""The command line, from an install that has no torch."""

import json
import signal
import subprocess
import sys
from collections import Counter

import cv2
import pytest
from scenes import SIGNS, film, photo, save, scene

ON_CAMERA = """
import atexit, scenes, virtual_camera
atexit.register(virtual_camera.VirtualD435i(scenes.scene(("stop", 380, 100, 80))).install().close)
"""
TWO_CAMERAS = """
import atexit, scenes, virtual_camera
first, second = (
    virtual_camera.VirtualD435i(scenes.scene((sign, left, 100, 80)), serial=serial, interval=0.1)
    for sign, left, serial in (("stop", 380, "42"), ("caution", 100, "7"))
)
atexit.register(first.install(beside=[second]).close), atexit.register(second.close)
"""


def lines(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "a: clip.mp4"
    places = range(100, 280, 9)
    return film(path, [scene(("limit-30", x, 90, 60), ("turn-left", x, 150, 60)) for x in places])


def test_run_on_the_camera(cli, trained):
    done = cli(
        "run",
        "--camera",
        "d435i",
        "--frames",
        5,
        "--json",
        cwd=trained.parent,
        without=["torch"],
        setup=ON_CAMERA,
    )
    frames = lines(done)
    assert [frame["frame"] for frame in frames] == [0, 1, 2, 3, 4]
    assert {"model", "time", "source", "backend", "latency_ms", "events", "objects"} <= set(
        frames[0]
    )
    [stop] = frames[-1]["objects"]
    assert (stop["label"], stop["nearest"], stop["track"]) == ("stop", "stop", 1)
    assert stop["box"] == pytest.approx([380, 100, 460, 180], abs=10)
    assert stop["position"] == pytest.approx([0.133, -0.133, 0.8], abs=0.01)


def test_each_serial_is_a_camera_with_its_own_region(cli, trained):
    cameras = ("--serial", 7, "--region", "100,100,80,80", "--serial", 42, "--region", "auto")
    frames = lines(cli("run", "-m", trained, *cameras, "--frames", 3, "--json", setup=TWO_CAMERAS))
    assert Counter((f["source"], o["label"]) for f in frames for o in f["objects"]) == {
        ("d435i:7", "caution"): 3,
        ("d435i:42", "stop"): 3,
    }


def test_enroll_and_capture_from_the_camera(cli, model, tmp_path):
    done = cli(
        "enroll",
        "stop",
        "--camera",
        "d435i",
        "--frames",
        2,
        "-m",
        model,
        without=["torch"],
        setup=ON_CAMERA,
    )
    assert done.returncode == 0, done.stderr
    manifest = json.loads((model / "manifest.json").read_text())
    assert [picture["enrolled"] for picture in manifest["classes"][0]["pictures"]][:2] == [
        False,
        True,
    ]
    earlier = save(tmp_path / "data/dock 4/0001.jpg", photo("stop"))
    before = earlier.read_bytes()
    done = cli(
        "capture", "dock 4", "--camera", "d435i", "--frames", 2, cwd=tmp_path, setup=ON_CAMERA
    )
    assert done.returncode == 0, done.stderr
    assert len(list(earlier.parent.iterdir())) == 3
    assert earlier.read_bytes() == before


def test_a_video_gives_each_sign_once_and_saves_every_frame(cli, trained, video, tmp_path):
    saved = tmp_path / "out.mp4"
    frames = lines(
        cli("run", "-m", trained, "--source", video, "--json", "--save", saved, without=["torch"])
    )
    events = sorted(
        (event["type"], event["label"]) for frame in frames for event in frame["events"]
    )
    assert events == [
        (kind, label) for kind in ("appeared", "gone") for label in ("limit-30", "turn-left")
    ]
    assert len(frames) == cv2.VideoCapture(str(saved)).get(cv2.CAP_PROP_FRAME_COUNT) == 20
    assert frames[10]["time"] - frames[0]["time"] == pytest.approx(0.4, abs=0.001)


def test_several_sources_keep_their_own_tracks_and_files(cli, trained, video, tmp_path):
    short = film(tmp_path / "short.mp4", [scene(("stop", 100, 90, 70))] * 5)
    sources = [word for path in (video, short, short) for word in ("--source", path)]
    frames = lines(cli("run", "-m", trained, *sources, "--json", "--save", tmp_path / "out.mp4"))
    events = [(f["source"], e["label"], e["track"], e["type"]) for f in frames for e in f["events"]]
    assert Counter(f["source"] for f in frames) == {
        str(video): 20,
        str(short): 5,
        f"{short} (3)": 5,
    }
    appeared, gone = (
        {event[:3] for event in events if event[3] == t} for t in ("appeared", "gone")
    )
    assert appeared == gone
    assert len({track for *_, track in gone}) == 4
    assert {label for source, label, _ in gone if source == str(video)} == {"limit-30", "turn-left"}
    saved = [cv2.VideoCapture(str(tmp_path / f"out-{n}.mp4")) for n in (1, 2, 3)]
    assert [capture.get(cv2.CAP_PROP_FRAME_COUNT) for capture in saved] == [20, 5, 5]


def test_pictures_in_a_folder_are_not_a_sequence(cli, trained, tmp_path):
    paths = [save(tmp_path / f"{name}.png", photo(name)) for name in sorted(SIGNS)]
    frames = lines(cli("run", "-m", trained, "--source", tmp_path, "--json", without=["torch"]))
    assert [frame["source"] for frame in frames] == list(map(str, paths))
    assert [[(o["label"], o["track"]) for o in frame["objects"]] for frame in frames] == [
        [(p.stem, None)] for p in paths
    ]


@pytest.mark.parametrize(
    ("region", "box", "label"),
    [
        ("centre", [176, 96, 464, 384], "caution"),
        ("10,20,70,70", [10, 20, 80, 90], "stop"),
        ("full", [0, 0, 640, 480], ...),
    ],
)
def test_fixed_regions(cli, trained, tmp_path, region, box, label):
    picture = save(tmp_path / "frame.png", scene(("stop", 10, 20, 70), ("caution", 190, 110, 260)))
    [frame] = lines(cli("run", "-m", trained, "--source", picture, "--region", region, "--json"))
    [found] = frame["objects"]
    assert found["box"] == box
    assert label in (..., found["label"])


def test_eval_counts_by_name_and_reports(cli, trained, tmp_path):
    for seed in range(3):
        save(tmp_path / f"photos/turn-right/{seed}.jpg", photo("turn-right", seed=seed))
        save(tmp_path / f"photos/<b>wall/{seed}.jpg", scene(size=(60, 60), seed=seed))
    save(tmp_path / "photos/turn-right/<img src=x>.jpg", photo("stop"))
    report = tmp_path / "report.html"
    [scores] = lines(
        cli(
            "eval",
            tmp_path / "photos",
            "-m",
            trained,
            "--json",
            "--report",
            report,
            without=["torch"],
        )
    )
    assert [scores[key] for key in ("images", "accuracy", "recall", "false_names")] == [
        7,
        0.75,
        0.75,
        0,
    ]
    assert scores["per_class"] == {"turn-right": {"images": 4, "accuracy": 0.75, "recall": 0.75}}
    page = report.read_text()
    assert "turn-right as stop" in page
    assert "&lt;img src=x&gt;" in page
    assert "://" not in page


def test_info_bench_inspect_and_doctor(cli, trained, tmp_path):
    [info] = lines(cli("info", "-m", trained, "--json", without=["torch"]))
    assert (info["classes"], info["kind"], info["input_size"]) == (list(SIGNS), "symbols", 48)
    assert set(info["graphs"]) == {"fp32", "fp16"}
    [bench] = lines(cli("bench", "-m", trained, "--backend", "cpu", "--json", without=["torch"]))
    assert {"find", "verify", "in_all", "on_video"} < set(bench["frame_ms"])
    assert (bench["backend"], bench["precision"]) == ("cpu", "fp32")
    assert {"p50_ms", "p99_ms", "crops_per_s"} <= set(bench)
    picture = save(tmp_path / "dusk.png", photo("stop", (0.2, 0.25, 0.4)))
    done = cli(
        "inspect", picture, "--onto", "caution", "-m", trained, cwd=tmp_path, without=["torch"]
    )
    assert done.stdout.startswith("stop "), done.stderr
    assert cv2.imread(str(tmp_path / "inspect.png")).std() > 20
    findings = json.loads(cli("doctor", "--json", without=["torch"]).stdout)
    assert any(f["state"] == "ok" and f["detail"].startswith("CPU runs") for f in findings)
    assert all(finding["fix"] for finding in findings if finding["state"] != "ok")


@pytest.mark.parametrize("end", ["interrupt", "terminate", "closed pipe"])
def test_a_live_run_ends_cleanly(trained, end):
    # A shell starts its background jobs with SIGINT ignored, and their children inherit that.
    setup = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler){ON_CAMERA}"
    script = f"import sys; sys.path[:] = {sys.path!r}\n{setup}\nimport sillnet_edge.__main__"
    command = [sys.executable, "-c", script, "run", "-m", trained, "--camera", "d435i", "--json"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        while '"appeared"' not in process.stdout.readline():
            assert process.poll() is None
        if end == "closed pipe":
            process.stdout.close()
        else:
            process.send_signal(signal.SIGINT if end == "interrupt" else signal.SIGTERM)
            last = json.loads(process.stdout.readlines()[-1])
            assert last["events"][-1] == {"type": "gone", "track": 1, "label": "stop"}
        assert process.wait(60) == 0
        assert "Traceback" not in process.stderr.read()


def test_help_loads_nothing_heavy(cli):
    done = cli("--help", without=["numpy", "torch", "onnxruntime", "cv2"])
    assert done.returncode == 0
    assert "enroll" in done.stdout


def test_mistakes_give_one_line_and_change_nothing(cli, model, tmp_path):
    (tmp_path / "empty").mkdir()
    save(tmp_path / "good/a.png", SIGNS["stop"])
    whole = save(tmp_path / "cut/a.png", SIGNS["stop"]).read_bytes()
    (tmp_path / "cut/b.png").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "notes.mp4").write_text("not a video")
    mistakes = [
        ("no RealSense camera", ["run", "--camera", "d435i"], {}),
        ('pip install ".[realsense]"', ["run", "--camera", "d435i"], {"without": ["pyrealsense2"]}),
        ("pycuda", ["run", "--source", "good", "--backend", "tensorrt"], {"without": ["pycuda"]}),
        ("not a readable", ["run", "--source", "notes.mp4"], {}),
        ("exists already", ["run", "--source", "good", "--save", "notes.mp4"], {}),
        ("outside a", ["run", "--source", "good", "--region", "200,0,100,100"], {}),
        ("no model in nowhere", ["export", "--fp16", "-m", "nowhere"], {}),
        ("has no pictures", ["train", "empty", "-m", "new"], {}),
        ("b.png", ["train", "cut", "-m", "new"], {}),
        ('pip install ".[train]"', ["train", "good", "--force", "--steps", 5], {}),
        ("--force", ["train", "good"], {}),
        ("b.png", ["enroll", "b", "cut/b.png"], {}),
    ]
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for expected, arguments, changes in mistakes:
        # With torch unimportable, a mistake that waited for it would show as a traceback.
        done = cli(*arguments, cwd=tmp_path, **{"without": ["torch"]} | changes)
        errors = [line for line in done.stderr.splitlines() if not line.startswith("Running")]
        assert (done.returncode, len(errors), done.stdout) == (2, 1, ""), done.stderr
        assert expected in errors[0]
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
