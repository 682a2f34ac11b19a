"""A long run on two virtual cameras, with everything going wrong. All traffic is on loopback.

The `run` command itself runs in a child process, beside the cameras and a thread that unplugs them.
SOAK_FRAMES and SOAK_UNPLUGS shorten it.
"""

import io
import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # the child process starts from this file

from broker import Broker
from scenes import eventually, fetch, placard, scene
from table import Table
from virtual_camera import VirtualD435i
from workshop import Workshop

from sillnet_edge.vision.io import encode_png

FRAMES, UNPLUGS = (
    int(os.environ.get("SOAK_FRAMES", 100_000)),
    int(os.environ.get("SOAK_UNPLUGS", 50)),
)
SERIALS = ("42", "43")
AWAY_SECONDS = (1.3, 1.9, 2.7)  # in turn; each is long enough to count as lost
LESSON_SECONDS = 3  # between a lesson and its undoing, and again before the next
DEADLINE_SECONDS = 120 + FRAMES / 5
STRANGER, STRANGERS_BOX = (placard("D7"), 400, 250, 130), "400,250,130,100"
VIEWS = [scene((name, 200, 100, 90), STRANGER) for name in ("stop", "turn-left", "caution")]


def child() -> None:
    """Each byte on stdin unplugs the next camera. Its return is reported on stderr."""
    from sillnet_edge.cli.app import main

    cameras = [VirtualD435i(VIEWS[0], serial=serial, interval=1 / 60) for serial in SERIALS]
    cameras[0].install(beside=cameras[1:])

    def obey() -> None:
        for count, _ in enumerate(iter(lambda: os.read(0, 1), b""), 1):
            camera = cameras[count % len(cameras)]
            had_settings = camera.has_settings()
            camera.unplug()
            time.sleep(AWAY_SECONDS[count % len(AWAY_SECONDS)])
            camera.rgb, camera.plugged_in = VIEWS[count % len(VIEWS)], True
            os.write(2, f"returned d435i:{camera.serial} {time.time()} {had_settings}\n".encode())

    threading.Thread(target=obey, daemon=True).start()
    try:
        main()
    finally:
        for camera in cameras:
            camera.close()


def _resident_megabytes(pid: int) -> float:
    return (
        int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
    )


def _post(url: str, **fields) -> dict:
    boundary, body = encode_multipart(fields)
    headers = {"X-Token": "", "Content-Type": f'multipart/form-data; boundary="{boundary}"'}
    status, answer = fetch(url, body, **headers)
    if status != 200:
        raise RuntimeError(f"{url} answered {status}")
    return json.loads(answer)


def _teach_and_undo(page: str, stop: threading.Event) -> int:
    """As a person on the page would, until `stop`. Returns how many times."""
    lessons, png = 0, encode_png(VIEWS[0])
    while not stop.wait(LESSON_SECONDS):
        picture = FileStorage(io.BytesIO(png), "frame.png")
        lesson = _post(page + "teach", name="dock", box=STRANGERS_BOX, picture=picture)
        stop.wait(LESSON_SECONDS)
        _post(page + "undo", id=lesson["id"])
        lessons += 1
    return lessons


def unmatched(printed: Iterable[dict], published: Iterable[dict]) -> int:
    """Each `appeared` with no `gone`, and each `gone` with no `appeared`.

    Stdout has every event until it is closed, and the broker every one since its restart.
    """
    in_view, faults = {}, 0
    for event in printed:
        thing, is_arrival = (event["track"], event["label"]), event["type"] == "appeared"
        faults += in_view.get(thing, False) == is_arrival
        in_view[thing] = is_arrival
    in_view |= {(e["track"], e["label"]): e["type"] == "appeared" for e in published}
    return faults + sum(in_view.values())


def soak(shop: Workshop) -> Table:
    broker, notes, stop = Broker(), [], threading.Event()
    arguments = ["run", "-m", shop.copy("samples", "int8"), *(f"--serial={s}" for s in SERIALS)]
    arguments += ["--json", "--mqtt", broker.url, "--preview", "--listen", "0", "--metrics", "0"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    times, events, memory = {f"d435i:{serial}": [] for serial in SERIALS}, [], []
    with (
        subprocess.Popen([sys.executable, __file__, *arguments], text=True, **pipes) as process,
        socket.socket() as browser,
        ThreadPoolExecutor(1) as person,
    ):
        watchdog = threading.Timer(DEADLINE_SECONDS, process.kill)
        watchdog.start()
        threading.Thread(
            target=lambda: [notes.append(line) for line in process.stderr], daemon=True
        ).start()
        page = eventually(lambda: [n for n in notes if n.startswith("Preview")])[0].split()[-1]
        browser.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        browser.connect(("127.0.0.1", urlsplit(page).port))
        lessons, frames = person.submit(_teach_and_undo, page, stop), 0
        for line in map(json.loads, process.stdout):
            events += line["events"]
            if line["objects"]:  # a line without any only says that the frames have stopped
                times[line["source"]].append(time.time())
                frames += 1
            if len(memory) < min(UNPLUGS, frames * (UNPLUGS + 1) // FRAMES):
                memory.append(_resident_megabytes(process.pid))
                print(end="u", file=process.stdin, flush=True)
                if len(memory) == 2:  # asks for a frame, and never reads it
                    browser.sendall(b"GET /state HTTP/1.1\r\nHost: localhost\r\n\r\n")
                if len(memory) == UNPLUGS // 2:
                    broker.stop()
                    broker.messages.clear()
                    broker.start()
            if frames >= FRAMES:
                returns = [note.split()[1:] for note in notes if note.startswith("returned")]
                if len(returns) == UNPLUGS and all(times[s][-1] > float(t) for s, t, _ in returns):
                    stop.set()
                if stop.is_set() and lessons.done():
                    break
        stop.set()
        process.stdout.close()
        code = process.wait(30)
        watchdog.cancel()
    try:
        if frames < FRAMES:
            raise RuntimeError(f"run ended after {frames} frames: {''.join(notes[-20:])}")
        eventually(lambda: broker.messages[-1] == ("site/status", "offline"))
    finally:
        broker.stop()
    published = [json.loads(text) for topic, text in broker.messages if topic.endswith("events")]
    waits = [times[s][np.searchsorted(times[s], float(t))] - float(t) for s, t, _ in returns]
    fifth = max(1, len(memory) // 5)
    early, late = np.median(memory[fifth : 2 * fifth]), np.median(memory[-fifth:])
    appeared = sum(event["type"] == "appeared" for event in events)
    return [
        ["Soak", "Result"],
        ["Frames, unplugs, lessons undone", f"{frames:,}, {len(returns)}, {lessons.result()}"],
        ["Longest wait for frames after a return", f"{max(waits):.2f} s"],
        ["Returns with settings lost", str(sum(had != "True" for *_, had in returns))],
        ["Memory, second fifth to last fifth", f"{early:.0f} to {late:.0f} MB"],
        [
            "`appeared` events; events with no partner",
            f"{appeared}; {unmatched(events, published)}",
        ],
        ["Events delivered after the broker's restart", str(len(published))],
        ["Exit code once stdout was closed", str(code)],
    ]


if __name__ == "__main__":
    child()
