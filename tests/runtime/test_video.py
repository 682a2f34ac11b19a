import struct
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest

from sillnet_edge.runtime.outputs.recording import Recorder
from sillnet_edge.runtime.sources.choice import open_source

RANDOM = np.random.default_rng(0)


def picture():
    rgb = RANDOM.integers(0, 40, (96, 128, 3), np.uint8)
    rgb[:32, :32] = 250
    return rgb


def encode(path, milliseconds, codec="mpeg4"):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 30, {"g": "10"})
        stream.width, stream.height, stream.codec_context.time_base = 128, 96, Fraction(1, 1000)
        for stamp in milliseconds:
            frame = av.VideoFrame.from_ndarray(picture(), "rgb24")
            frame.pts, frame.time_base = stamp, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def frames_of(path):
    with open_source(path) as source:
        return list(source)


def test_a_damaged_stretch_is_read_past_and_reported(tmp_path, caplog):
    data = bytearray(encode(path := tmp_path / "a.mp4", range(0, 2000, 40), "h264").read_bytes())
    assert (len(frames_of(path)), caplog.text) == (50, "")
    start = len(data) // 4
    data[start : start + 4096] = bytes(4096)
    path.write_bytes(data)
    count = len(frames_of(path))
    assert 35 < count < 50
    assert f"a.mp4 is damaged: {50 - count} of its 50 frames were lost" in caplog.text


def test_a_file_that_was_cut_short_says_so(tmp_path, caplog):
    data = encode(path := tmp_path / "a.mkv", range(0, 2000, 40), "h264").read_bytes()
    path.write_bytes(data[: len(data) // 2])
    assert frames_of(path)
    assert "s of 2.0" in caplog.text


def test_times_follow_a_variable_frame_rate(tmp_path, caplog):
    stamps = [0, 30, 60, 90, 1000, 3000]
    times = np.array([frame.time for frame in frames_of(encode(tmp_path / "a.mp4", stamps))])
    assert (1000 * (times - times[0])).round().tolist() == stamps
    assert not caplog.text


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [((-1, 0, 0, 1), np.fliplr), ((1, 0, 0, -1), np.flipud), ((0, 1, -1, 0), lambda a: np.rot90(a, -1)),
     ((0, -1, 1, 0), np.rot90), ((0, 1, 1, 0), lambda a: a.swapaxes(0, 1))],
)  # fmt: skip
def test_a_video_is_turned_and_mirrored_as_its_file_says(tmp_path, matrix, shown):
    data = bytearray(encode(path := tmp_path / "a.mp4", [0, 40]).read_bytes())
    plain, (a, b, c, d) = frames_of(path)[0].rgb, (65536 * value for value in matrix)
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(data)
    assert np.array_equal(frames_of(path)[0].rgb, shown(plain))


RECORD = """
import os, resource, signal, sys, numpy as np
from pathlib import Path
from sillnet_edge.runtime.outputs.recording import Recorder
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
recorder = Recorder(Path(sys.argv[1]), 25)
for _ in range(60):
    recorder.write(np.random.default_rng().integers(0, 255, (97, 129, 3), np.uint8))
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_a_recording_plays_after_a_kill_or_a_full_disk(tmp_path, suffix):
    killed, full = tmp_path / f"killed{suffix}", tmp_path / f"full{suffix}"
    assert (
        subprocess.run([sys.executable, "-c", RECORD, killed, str(10**9)], check=False).returncode
        == -9
    )
    assert len(frames_of(killed)) >= 55
    limit = str(killed.stat().st_size * 3 // 4)
    done = subprocess.run(
        [sys.executable, "-c", RECORD, full, limit], capture_output=True, text=True, check=False
    )
    assert f"SillnetError: cannot write {full}" in done.stderr
    assert len(frames_of(full)) >= 10


def test_a_live_recording_keeps_real_time_and_takes_any_size(tmp_path):
    with Recorder(tmp_path / "a.mp4", 10) as recorder:
        for seconds in (100, 100.1, 100.5, 900, 900.1):
            recorder.write(picture()[: 96 if seconds < 200 else 48], seconds)
    times = np.array([frame.time for frame in frames_of(tmp_path / "a.mp4")])
    assert (times - times[0]).round(2).tolist() == [0, 0.1, 0.5, 0.6, 0.7]
