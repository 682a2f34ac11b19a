import json
import socket
import subprocess
import sys
import threading

import pytest
from broker import MOSQUITTO, Broker
from prometheus_client.parser import text_string_to_metric_families
from scenes import eventually, fetch, placard, scene

from sillnet_edge import InputError
from sillnet_edge.runtime.outputs.interface import Output, Update
from sillnet_edge.runtime.outputs.metrics import Metrics
from sillnet_edge.runtime.outputs.mqtt import Mqtt
from sillnet_edge.runtime.outputs.threaded import Threaded
from sillnet_edge.runtime.outputs.watchdog import Watchdog
from sillnet_edge.runtime.results import Event, Reading, Result
from sillnet_edge.runtime.sources.interface import Frame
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


def test_counts_reach_the_broker_and_the_metrics(broker):
    tallies = {
        "counts": {"tray": {'a"\\b': 2}},
        "kit": "missing",
        "crossings": {"gate": {"up": {"a": 3}}},
    }
    counted = update()._replace(result=update().result._replace(**tallies))
    with Mqtt(broker.url) as output, Metrics("0") as metrics:
        eventually(lambda: ("site/status", "online") in broker.messages)
        output.send(counted)
        metrics.send(counted)
        [payload] = eventually(
            lambda: [p for topic, p in broker.messages if topic == "site/counts"]
        )
        families = text_string_to_metric_families(fetch(f"{metrics.url}/metrics")[1])
    assert tallies.items() <= json.loads(payload).items()
    samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert samples["sillnet_zone_objects", "1", 'a"\\b', "tray"] == 2
    assert samples["sillnet_crossings_total", "1", "up", "a", "gate"] == 3
    assert (samples["sillnet_kit", "1", "missing"], samples["sillnet_kit", "1", "complete"]) == (
        1,
        0,
    )
