import json
import shutil
import socket
import subprocess
import sys
import threading
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from broker import MOSQUITTO, Broker
from scenes import eventually, placard, scene

from sillnet_edge import InputError, Recognizer
from sillnet_edge.runtime.outputs.interface import Output, Update
from sillnet_edge.runtime.outputs.metrics import Metrics
from sillnet_edge.runtime.outputs.mqtt import Mqtt
from sillnet_edge.runtime.outputs.threaded import Threaded
from sillnet_edge.runtime.outputs.watchdog import Watchdog
from sillnet_edge.runtime.recognition.results import Event, Reading, Result
from sillnet_edge.runtime.sources.interface import Frame
from sillnet_edge.runtime.web.server import MAX_UPLOAD_BYTES, Preview
from sillnet_edge.vision.geometry import Box

FRAME = Frame(scene(("stop", 60, 60, 90), (placard("D7"), 340, 200, 130)), 5.0, "test")


def update(number=0, label="stop"):
    result = Result(
        [Reading(label, label, 0.9, Box(1, 2, 3, 4), number)],
        [Event("appeared", number, label)],
        5.0,
        2.0,
    )
    return Update(number, FRAME, result, "cpu", 30.0, 3, 1)


def fetch(url, data=None, **headers):
    try:
        with build_opener(ProxyHandler({})).open(Request(url, data, headers)) as response:
            return response.status, response.read().decode()
    except HTTPError as error:
        return error.code, ""


@pytest.fixture
def broker():
    if not MOSQUITTO:
        pytest.skip("needs mosquitto")
    started = Broker()
    yield started
    started.stop()


@pytest.mark.parametrize("live", [True, False])
def test_a_stalled_output_skips_live_frames_but_never_events(live):
    class Stalled(Output):
        def send(self, update):
            released.wait()
            received.append(update)

    released, received = threading.Event(), []
    if not live:
        threading.Timer(0.2, released.set).start()
    with Threaded(Stalled(), live) as output:
        for number in range(50):
            output.send(update(number))
        released.set()
    assert len(received) <= 5 if live else len(received) == 50
    assert [event.track for u in received for event in u.result.events] == list(range(50))


def test_mqtt_publishes_and_outlives_a_restart(broker):
    with Mqtt(broker.url) as output:
        eventually(lambda: ("site/status", "online") in broker.messages)
        broker.stop()
        broker.messages.clear()
        eventually(lambda: not output._client.is_connected())
        output.send(update(7, "a/#/+"))
        broker.start()
        eventually(lambda: ("site/status", "online") in broker.messages)
    eventually(lambda: broker.messages[-1] == ("site/status", "offline"))
    [event] = [json.loads(payload) for topic, payload in broker.messages if topic == "site/events"]
    assert (event["type"], event["label"], event["track"], event["box"]) == (
        "appeared",
        "a/#/+",
        7,
        [1, 2, 3, 4],
    )


def test_mqtt_leaves_a_will(broker):
    script = (
        f"from sillnet_edge.runtime.outputs.mqtt import Mqtt; m = Mqtt({broker.url!r}); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as process:
        eventually(lambda: ("site/status", "online") in broker.messages)
        process.kill()
    eventually(lambda: broker.messages[-1] == ("site/status", "offline"))


@pytest.mark.parametrize(
    "url",
    [
        "http://me:SECRET@127.0.0.1",
        "mqtt://me:SECRET@127.0.0.1:x",
        "mqtt://me:SECRET@127.0.0.1/a/#",
    ],
)
def test_a_bad_broker_address_is_not_repeated(url):
    with pytest.raises(InputError, match="write the broker as") as refusal:
        Mqtt(url)
    assert "SECRET" not in str(refusal.value)


def test_metrics_and_health():
    with Metrics("0") as metrics:
        assert fetch(f"{metrics.url}/health")[0] == 503
        metrics.send(update(0))
        metrics.send(update(1))
        assert fetch(f"{metrics.url}/health") == (200, "ok\n")
        lines = fetch(f"{metrics.url}/metrics")[1].splitlines()
        assert {"sillnet_frame_seconds_count 2.0", "sillnet_dropped_frames_total 3.0"} <= set(lines)
        with pytest.raises(InputError, match="cannot listen"):
            Metrics(metrics.url.rpartition(":")[2])


def test_the_watchdog_starts_only_with_the_first_result(tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "s"))
        monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "s"))
        watchdog = Watchdog()
        watchdog.idle()
        watchdog.send(update())
        assert [systemd.recv(64), systemd.recv(64)] == [b"READY=1", b"WATCHDOG=1"]


def test_other_sites_cannot_use_the_preview(trained):
    with Preview("0", trained) as preview:
        assert preview.url.startswith("http://127.0.0.1:")
        assert fetch(preview.url + "state")[0] == 200
        assert fetch(preview.url + "state", Host="other.example")[0] == 403
        assert fetch(preview.url + "teach", b"name=x")[0] == 403
        assert (
            fetch(
                preview.url + "teach", b"name=x", Origin="http://other.example", **{"X-Token": "x"}
            )[0]
            == 403
        )
        too_long = {"X-Token": "x", "Content-Length": str(MAX_UPLOAD_BYTES + 1)}
        assert fetch(preview.url + "teach", b"name=x", **too_long)[0] == 413


def test_any_other_address_needs_the_token(trained):
    with Preview("0.0.0.0:0", trained) as preview:
        printed = urlsplit(preview.url)
        address, token = f"http://127.0.0.1:{printed.port}/", printed.fragment
        assert (
            fetch(address + "state")[0]
            == fetch(address + "state", **{"X-Token": token[:-1]})[0]
            == 403
        )
        assert fetch(address + "state", **{"X-Token": token})[0] == 200


def test_teaching_a_class_in_the_browser(model, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    name = "<i>dock</i> 7"
    with (
        Recognizer(model) as recognizer,
        Preview("0", model) as preview,
        playwright.sync_playwright() as driver,
    ):

        def show(number):
            preview.send(update(number)._replace(result=recognizer.process(FRAME.rgb)))

        page = driver.chromium.launch(executable_path=chromium).new_page()
        show(0)
        page.goto(preview.url)
        playwright.expect(page.locator("#objects")).to_contain_text("stop 0.", timeout=30_000)
        playwright.expect(page.locator("#light")).to_have_text("Light: good")
        view = page.locator("#view").bounding_box()
        scale = view["width"] / 640
        page.mouse.move(view["x"] + 340 * scale, view["y"] + 200 * scale)
        page.mouse.down()
        page.mouse.move(view["x"] + 470 * scale, view["y"] + 300 * scale)
        page.mouse.up()
        page.fill("#name", name)
        page.keyboard.press("Enter")
        playwright.expect(page.locator("#message")).to_contain_text("Learnt", timeout=30_000)
        show(1)
        playwright.expect(page.locator("#objects")).to_contain_text(name, timeout=30_000)
        page.screenshot(path=tmp_path / "preview.png")
