import os
import socket
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scenes import eventually, scene

from sillnet_edge import InputError
from sillnet_edge.calibration.profiles import Profile, Settings
from sillnet_edge.runtime.sources import realsense
from sillnet_edge.runtime.sources.addresses import without_secrets
from sillnet_edge.runtime.sources.choice import open_source
from sillnet_edge.runtime.sources.interface import Frame
from sillnet_edge.runtime.sources.modes import CameraOptions, Mode, choose_mode
from sillnet_edge.runtime.sources.reconnecting import Connection, ConnectionLostError, LiveSource

virtual_camera = pytest.importorskip("virtual_camera")

SIZES = ((424, 240), (640, 360), (640, 480), (848, 480), (1280, 720), (1920, 1080))
OFFERED = [
    Mode(*size, fps) for size in SIZES for fps in (6, 15, 30, 60) if fps < 60 or size[0] < 1280
]


@pytest.fixture
def camera(monkeypatch):
    virtual = virtual_camera.VirtualD435i(scene()).install(monkeypatch.setattr)
    yield virtual
    virtual.close()


def next_frame(frames):
    return eventually(lambda: next(frames))


def test_the_camera_gives_colour_and_metres_and_keeps_no_buffers(camera):
    with open_source(camera="d435i") as source:
        frames = iter(source)
        kept = [next_frame(frames) for _ in range(40)]  # more than librealsense's pool holds
    assert np.array_equal(kept[-1].rgb, camera.rgb)
    assert np.median(kept[-1].depth) == pytest.approx(0.8)
    assert kept[-1].intrinsics[:4] == (600, 600, 320, 240)
    assert kept[-1].time == pytest.approx(time.time(), abs=60)


def test_the_camera_comes_back_with_its_settings(camera):
    with open_source(camera="d435i") as source:
        frames = iter(source)
        next_frame(frames)
        assert camera.has_settings()
        camera.unplug()
        eventually(lambda: camera.missed_calls > 1)
        camera.rgb, camera.plugged_in = scene(seed=1), True
        eventually(lambda: np.array_equal(next_frame(frames).rgb, camera.rgb))
        assert camera.has_settings()


def test_the_first_frame_is_free_of_what_another_program_left_and_all_is_put_back(camera):
    found = camera.all_options()
    with open_source(camera="d435i") as source:
        assert np.array_equal(next_frame(iter(source)).rgb, camera.rgb)
        assert camera.all_options() != found
    assert camera.all_options() == found


def profile_with(serial="42", **others):
    settings = Settings(200, 20, 3000, others=others)
    return Profile((118, 118, 118), 3000, 1, "a camera", 0, serial, settings)


def test_one_refused_option_does_not_skip_the_others(monkeypatch, caplog):
    lit = virtual_camera.LitD435i(scene()).install(monkeypatch.setattr)
    profile = profile_with(power_line_frequency=3, gamma=200)
    profile = replace(profile, settings=replace(profile.settings, gain=999))
    with closing(lit), open_source(camera="d435i", options=CameraOptions(profile=profile)):
        assert lit.options() == [200, 64, 3000, 0, 0]
        assert lit.colour.get_option(virtual_camera.rs.option.gamma) == 200
    assert "refuses gain" in caplog.text
    assert "power_line" not in caplog.text


def test_another_cameras_profile_is_refused(camera):
    with pytest.raises(InputError, match="measured with camera 7, and this is 42"):
        open_source(camera="d435i", options=CameraOptions(profile=profile_with(serial="7")))


@pytest.mark.parametrize(("seconds", "width"), [(0.001, 640), (1, 320)])
def test_the_mode_is_chosen_by_a_trial(camera, monkeypatch, seconds, width):
    [real] = realsense.attached_cameras()
    offered = real._replace(colour_modes=real.colour_modes | {Mode(320, 240, 30)})
    monkeypatch.setattr(realsense, "attached_cameras", lambda _: [offered])
    clock = SimpleNamespace(now=0.0, monotonic=time.monotonic, time=time.time)
    clock.perf_counter = lambda: clock.now
    monkeypatch.setattr(realsense, "time", clock)
    options = CameraOptions(work=lambda _: setattr(clock, "now", clock.now + seconds))
    try:
        with open_source(camera="d435i", options=options) as source:
            chosen = source.description
    except InputError as refusal:  # the software camera has only the larger mode
        chosen = str(refusal)
    assert f"at {width}x" in chosen


def test_the_newest_frame_wins(camera):
    with open_source(camera="d435i") as source:
        camera.rgb = scene(seed=2)
        dropped = source.dropped
        eventually(lambda: source.dropped > dropped + 5)
        assert np.array_equal(next_frame(iter(source)).rgb, camera.rgb)


def test_refusals_name_what_is_on_offer(camera):
    with pytest.raises(InputError, match="offers 640x480@30"):
        open_source(camera="d435i", options=CameraOptions(resolution="1280x720"))
    with pytest.raises(InputError, match="from RealSense D435I 42"):
        open_source(camera="d435i", options=CameraOptions(serial="7"))


def test_a_recorded_session_replays(camera, tmp_path):
    with open_source(camera="d435i", options=CameraOptions(record=tmp_path / "a.db3")) as source:
        frames = iter(source)
        for _ in range(5):
            next_frame(frames)
    with open_source(tmp_path / "a.db3") as replay:
        assert np.array_equal(list(replay)[-1].rgb, camera.rgb)


def test_a_recording_is_let_go_at_each_disconnection(camera, tmp_path):
    def open_recordings():
        links = (os.path.realpath(link) for link in Path("/proc/self/fd").iterdir())
        return [link for link in links if link.startswith(str(tmp_path))]

    with open_source(camera="d435i", options=CameraOptions(record=tmp_path / "a.db3")) as source:
        next_frame(iter(source))
        camera.unplug()
        eventually(lambda: camera.missed_calls > 1)
        camera.plugged_in = True
        eventually(lambda: source.reconnects)
        assert not any(link.endswith("/a.db3") for link in open_recordings())
    assert open_recordings() == []


def test_a_recording_gives_every_frame_once(tmp_path):
    pictures = [scene(seed=seed) for seed in range(20)]
    virtual_camera.VirtualD435i(None).record(tmp_path / "a.db3", pictures)
    with open_source(tmp_path / "a.db3") as source:
        frames = list(source)
    np.testing.assert_array_equal([frame.rgb for frame in frames], pictures)
    assert frames[-1].time - frames[0].time == pytest.approx(19 / 30, abs=0.001)
    (tmp_path / "bad.bag").write_text("no")
    with pytest.raises(InputError, match="not a RealSense recording"):
        open_source(tmp_path / "bad.bag")


@pytest.mark.parametrize(
    ("options", "link", "expected"),
    [
        (CameraOptions(pixel_rate=1e9), 1e9, "1920x1080@30"),
        (CameraOptions(pixel_rate=2e7), 1e9, "848x480@30"),
        (CameraOptions(pixel_rate=1e9), 640 * 480 * 30, "640x360@30"),
        (CameraOptions(resolution="640x480"), 1e9, "640x480@30"),
        (CameraOptions(fps=60, pixel_rate=1e9), 1e9, "848x480@60"),
    ],
)
def test_the_default_mode_is_wide_steady_and_sustained(options, link, expected):
    assert str(choose_mode(OFFERED, options, link)) == expected


def test_retries_go_on_while_the_device_is_away_and_other_faults_surface():
    script = iter(["frame", "lost", "absent", "absent", "frame", "bug"])

    class Scripted(Connection):
        description, fps = "scripted", 30

        def __init__(self):
            if (step := next(script)) == "absent":
                raise InputError(step)

        def read(self):
            if next(script) == "lost":
                raise ConnectionLostError("unplugged")
            raise ZeroDivisionError

    with LiveSource(Scripted) as source, pytest.raises(ZeroDivisionError):
        eventually(lambda: isinstance(next(iter(source)), Frame))
    assert source.reconnects == 1


@given(st.text("ab@:/?#%", max_size=6))
def test_passwords_stay_out_of_messages(awkward):
    plain = without_secrets("rtsp://me:SE@CRET@127.0.0.1:554/live?key=SECRET")
    assert plain == "rtsp://127.0.0.1:554"
    for url in (f"me:SECRET{awkward}SECRET@127.0.0.1:554/a", f"127.0.0.1:554/a{awkward}SECRET"):
        assert without_secrets(f"rtsp://{url}") in (plain, "rtsp://…")


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "rtsp://me:SECRET@127.0.0.1/a"],
        ["run", "--source=rtsp:/127.0.0.1/SECRET"],
        ["run", "--frames=RTSP://127.0.0.1/SECRET"],
        ["run", "--source", "mqtt://me:SECRET@127.0.0.1"],
        ["enroll", "dock", "rtsps://127.0.0.1/a?key=SECRET"],
    ],
    ids=range(5),
)
def test_an_address_in_the_wrong_place_does_not_show_its_password(cli, arguments):
    done = cli(*arguments)
    assert (done.returncode, done.stderr[:27]) == (2, "error: give an address as -")
    assert "SECRET" not in done.stderr + done.stdout


def test_a_stream_that_is_refused_does_not_show_its_password(cli, trained):
    with socket.socket() as reserved:  # ours, and not listening
        reserved.bind(("127.0.0.1", 0))
        done = cli(
            "run",
            "-m",
            trained,
            "--source",
            f"rtsp://me:SECRET@127.0.0.1:{reserved.getsockname()[1]}/a?p=SECRET",
        )
    assert done.returncode == 2
    assert "cannot open rtsp://127.0.0.1" in done.stderr
    assert "SECRET" not in done.stderr + done.stdout
