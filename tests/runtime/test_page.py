"""The page, in a real browser, against a real `run`."""

import shutil
import signal
import socket
import stat
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest
from scenes import fetch, film, placard, save, scene

from sillnet_edge.runtime.feed import Feed
from sillnet_edge.runtime.finding.interface import Detection
from sillnet_edge.runtime.outputs.interface import Update
from sillnet_edge.runtime.results import Reading, Result
from sillnet_edge.runtime.sources.interface import Frame
from sillnet_edge.runtime.sources.pictures import Pictures
from sillnet_edge.runtime.web.review import MOST_CROPS, Review
from sillnet_edge.runtime.web.server import MAX_UPLOAD_BYTES, Preview
from sillnet_edge.store.folder import Model
from sillnet_edge.support.arrays import unit
from sillnet_edge.vision.geometry import Box

PICTURE = scene(
    ("stop", 60, 60, 90), (placard("D7"), 340, 200, 130), (placard("KQ", "white"), 90, 300, 130)
)
SIZES = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True},
}
CHANGES = ("teach", "review", "rename", "remove", "undo", "plan", "play")
UNPLUGGABLE = """
import atexit, signal, scenes, virtual_camera
camera = virtual_camera.VirtualD435i(scenes.scene(("stop", 380, 100, 80)), interval=0.1).install()
atexit.register(camera.close)
signal.signal(signal.SIGUSR1, lambda *_: camera.unplug())
"""


@pytest.fixture(autouse=True)
def _private_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    playwright.expect.set_options(timeout=40_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@contextmanager
def running(*arguments, setup=""):
    script = f"import sys; sys.path[:] = {sys.path!r}\n{setup}\nimport sillnet_edge.__main__"
    command = [sys.executable, "-c", script, "run", "--preview", *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            printed = urlsplit(
                next(line for line in process.stderr if "Preview at" in line).split()[-1]
            )
            yield process, f"http://127.0.0.1:{printed.port}/#{printed.fragment}"
        finally:
            process.terminate()
        assert process.wait(30) == 0, process.stderr.read()


class Site:
    """Does what a person would: with a finger on a phone, and else with a mouse."""

    def __init__(self, browser, size="desktop"):
        from playwright.sync_api import expect

        self.page, self.is_phone, self._expect = (
            browser.new_page(**SIZES[size]),
            size == "phone",
            expect,
        )
        self.errors = []
        self.page.on("pageerror", self.errors.append)

    def sees(self, selector, text):
        self._expect(self.page.locator(selector)).to_contain_text(text)

    def press(self, name, within="body"):
        button = self.page.locator(within).get_by_role("button", name=name).first
        (button.tap if self.is_phone else button.click)()

    def drag(self, *places):
        self.page.locator("#view").scroll_into_view_if_needed()
        view = self.page.locator("#view").bounding_box()
        points = np.reshape(places, (-1, 2)) * view["width"] / 640 + (view["x"], view["y"])
        if not self.is_phone:
            self.page.mouse.move(*points[0])
            self.page.mouse.down()
            self.page.mouse.move(*points[-1])
            self.page.mouse.up()
            return
        touch = self.page.context.new_cdp_session(self.page)
        for kind, (x, y) in zip(("touchStart", "touchMove"), points.tolist(), strict=False):
            touch.send(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]}
            )
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def name(self, name):
        self._expect(self.page.locator("#name")).to_be_visible()
        assert self.page.input_value("#name") == ""
        self.page.fill("#name", name)
        self.page.keyboard.press("Enter")

    def leave(self):
        assert (
            self.page.evaluate("document.documentElement.scrollWidth")
            <= self.page.viewport_size["width"]
        )
        assert not self.errors
        self.page.close()


@pytest.mark.parametrize("size", SIZES)
def test_see_correct_undo_and_restart(browser, model, tmp_path, size):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = (
        "-m",
        model,
        "--source",
        save(tmp_path / "a.png", PICTURE),
        "--listen",
        f"0.0.0.0:{port}",
    )
    site, name = Site(browser, size), "<i>dock</i> 7"
    with running(*arguments) as (_, url):
        site.page.goto(url)
        site.sees("#objects", "unknown: nearest")
        site.drag(400, 250)
        site.name(name)
        site.sees("#message", f"now named “{name}”")
        site.sees("#objects", name)
        site.drag(90, 300, 220, 400)
        assert name in site.page.eval_on_selector_all(
            "#names option", "all => all.map(o => o.value)"
        )
        site.page.screenshot(path=tmp_path / "teach.png")
        site.name("kq")
        site.sees("#objects", "kq")
        site.press("Undo", "#notice")
        site.sees("#objects", "unknown")
        site.sees("#model", Model.open(model).manifest.id)
    site.sees("#speed", "Not connected")
    with running(*arguments):
        site.sees("#speed", "Frame 0")
        site.press("Classes")
        row = site.page.locator("#class-list li", has_text=name)
        row.locator("summary").click()
        row.locator("input").fill("dock")
        site.page.screenshot(path=tmp_path / "classes.png")
        site.page.keyboard.press("Enter")
        site.sees("#message", "Renamed")
        site.press("History")
        site.sees("#changes", f"enroll {name} --rename dock")
    assert Model.open(model).class_names[-1] == "dock"
    site.leave()


def test_lessons_that_fail_are_cancelled_or_come_from_review(browser, model, tmp_path):
    site, before = Site(browser), Model.open(model).manifest.id
    with running("-m", model, "--source", save(tmp_path / "a.png", PICTURE), "--listen", 0) as (
        _,
        url,
    ):
        site.page.goto(url)
        site.sees("#waiting", "(2)")
        site.drag(400, 250)
        site.name("dock")
        site.press("Cancel")
        site.sees("#message", "Cancelled. Nothing was learnt.")
        assert Model.open(model).manifest.id == before
        site.page.focus("#view")
        for key in ("Enter", *["ArrowUp"] * 15, "Enter"):
            site.page.keyboard.press(key)
        site.name("wall")
        site.sees("#message", "but nothing is found at that box")
        site.press("Undo", "#notice")
        site.sees("#message", "Undid")
        site.press("stop 0.")
        site.name("halt")
        site.sees("#message", "looks like 'stop'")
        site.sees("#offer", "Teach anyway")
        site.press("Review")
        site.page.screenshot(path=tmp_path / "review.png")
        site.press("It is nothing")
        site.sees("#message", "Learnt 1 picture to be rejected")
        site.page.locator("#groups input").last.fill("label")
        site.page.keyboard.press("Enter")
        site.sees("#objects", "label 0.")
    assert (len(Model.open(model).manifest.unknown), len(Model.open(model).class_names)) == (1, 9)
    site.leave()


def test_stepping_through_a_video_with_a_line_and_a_zone(browser, trained, tmp_path):
    video = film(tmp_path / "belt.mp4", [scene(("stop", x, 200, 70)) for x in range(150, 420, 30)])
    site, sources = (
        Site(browser, "phone"),
        ("--source", video, "--source", save(tmp_path / "b.png", PICTURE)),
    )
    with running("-m", trained, *sources, "--listen", 0) as (_, url):
        site.page.goto(url)
        site.sees("#play", "Play again")
        site.press("Counts")
        site.drag(320, 100, 320, 400)
        site.sees("#places", "line-1: nothing yet")
        site.page.get_by_label("a zone").check()
        site.drag(340, 150, 600, 350)
        site.page.fill("#expect", "stop=2")
        site.page.keyboard.press("Enter")
        site.sees("#verdict", "Kit missing: 1 stop")
        site.sees("#options", "--expect=stop=2")
        site.sees("#places", "zone-1: 1 stop")
        site.press("Step")
        site.sees("#speed", "Frame 0")
        site.press("Play")
        site.sees("#places", "line-1: 1 stop going right")
        site.page.screenshot(path=tmp_path / "counts.png")
        site.page.select_option("#camera", "1")
        site.sees("#objects", "unknown")
    site.leave()


def test_an_unplugged_camera_shows_with_the_pictures_age(browser, trained):
    pytest.importorskip("virtual_camera")
    site = Site(browser)
    with running("-m", trained, "--camera", "d435i", "--listen", 0, setup=UNPLUGGABLE) as (
        process,
        url,
    ):
        site.page.goto(url)
        site.sees("#speed", "fps")
        process.send_signal(signal.SIGUSR1)
        site.sees("#speed", "No frames from the camera: this picture is")
    site.leave()


def test_other_sites_cannot_use_the_page(recognizer):
    with Preview("0", [Feed(recognizer, Pictures([]))]) as preview:
        assert preview.url.startswith("http://127.0.0.1:")
        assert fetch(preview.url + "state")[0] == 200
        assert fetch(preview.url + "state", Host="other.example")[0] == 403
        for path in CHANGES:
            assert fetch(preview.url + path, b"name=x")[0] == 403
            assert (
                fetch(
                    preview.url + path, b"name=x", Origin="http://other.example", **{"X-Token": "x"}
                )[0]
                == 403
            )
        too_long = {"X-Token": "x", "Content-Length": str(MAX_UPLOAD_BYTES + 1)}
        assert fetch(preview.url + "teach", b"name=x", **too_long)[0] == 413
        assert fetch(preview.url + "undo", b"id=0123", **{"X-Token": "x"})[0] == 400


def test_any_other_address_needs_the_token_which_lasts_until_it_is_renewed(recognizer, tmp_path):
    tokens = []
    for renew in (False, False, True):
        with Preview("0.0.0.0:0", [Feed(recognizer, Pictures([]))], new_token=renew) as preview:
            printed = urlsplit(preview.url)
            address = f"http://127.0.0.1:{printed.port}/"
            tokens.append(printed.fragment)
            for path in ("state", "model", "review", "picture/0", "crop/0"):
                assert fetch(address + path)[0] == 403
            assert fetch(address + "state", **{"X-Token": tokens[-1]})[0] == 200
            assert fetch(address + "state", **{"X-Token": tokens[0]})[0] == (403 if renew else 200)
    assert tokens[0] == tokens[1] != tokens[2]
    assert stat.S_IMODE((tmp_path / "state/sillnet-edge/token").stat().st_mode) == 0o600


def test_the_review_is_bounded_varied_and_on_disk_only_if_asked(tmp_path):
    random, folder = np.random.default_rng(0), tmp_path / "crops"
    rare, common = unit(random.normal(size=(2, 64)))

    def show(review, track, embedding):
        reading = Reading(None, "a", 0.2, Box(0, 0, 9, 9), track, reason="nearest a")
        detections = [
            Detection(reading.box, 1, 0, unit(embedding + random.normal(0, 0.03, 64)), None)
        ]
        for _ in range(5):
            review.send(
                Update(
                    0,
                    Frame(PICTURE, 0, ""),
                    Result([reading], [], 0, 0),
                    "",
                    0,
                    0,
                    0,
                    detections=detections,
                )
            )

    with Review(lambda: "net", folder) as review:
        for track, embedding in enumerate([rare, *[common] * 40], 1):
            show(review, track, embedding)
        assert [len(group) for group in review.groups()] == [12, 1]
        assert sorted(map(len, Review(lambda: "net", folder).groups())) == [1, 12]
        (folder / "mine.png").write_text("mine")
        for track in range(100, 400):
            show(review, track, unit(random.normal(size=64)))
        assert len(list(folder.iterdir())) == MOST_CROPS + 1
        assert {stat.S_IMODE(path.stat().st_mode) for path in folder.glob("crop-*")} == {0o600}
