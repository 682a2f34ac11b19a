"""Events to an MQTT broker. paho's own thread connects, reconnects and queues."""

import json
import logging
import time
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from sillnet_edge.errors import InputError
from sillnet_edge.runtime.outputs.interface import Output, Update

logger = logging.getLogger(__name__)

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_MOST_QUEUED = 1000
_KEEPALIVE_SECONDS = 10
_REPEAT_SECONDS = 1.0
_FORM = "mqtt://[user:password@]host[:port][/topic]"


class Mqtt(Output):
    """Publishes TOPIC/events, TOPIC/counts, and TOPIC/status: retained, and as the last will."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port or _PORTS[parts.scheme]
        except (ValueError, KeyError):
            host = None
        # The address is never repeated in a message, since it may hold a password.
        if not host or parts.scheme not in _PORTS or "#" in url or "+" in unquote(parts.path):
            raise InputError(f"write the broker as {_FORM}, with no + or # in the topic")
        self._topic = unquote(parts.path).strip("/") or "sillnet-edge"
        self._broker = f"{host}:{port}"
        self._complained = False
        self._told: dict[int, tuple[dict[str, Any], float]] = {}
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if parts.username:
            client.username_pw_set(unquote(parts.username), unquote(parts.password or ""))
        if parts.scheme == "mqtts":
            client.tls_set()
        client.will_set(f"{self._topic}/status", "offline", qos=1, retain=True)
        client.max_queued_messages_set(_MOST_QUEUED)
        client.reconnect_delay_set(1, 2)
        client.on_connect = self._on_connect
        client.on_connect_fail = lambda *_: self._complain("cannot be reached")
        client.connect_async(host, port, _KEEPALIVE_SECONDS)
        client.loop_start()

    def send(self, update: Update) -> None:
        origin = {"time": update.frame.time, "source": update.frame.source, "model": update.model}
        tallies, (told, told_at) = update.result.tallies(), self._told.get(update.camera, ({}, 0.0))
        if tallies and (tallies != told or time.monotonic() > told_at + _REPEAT_SECONDS):
            # Neither retained nor queued: a stale "complete" would be a wrong one.
            self._client.publish(f"{self._topic}/counts", json.dumps(tallies | origin))
            self._told[update.camera] = tallies, time.monotonic()
        for event in update.result.events:
            seen = (
                reading
                for reading in update.result.objects
                if event.track and reading.track == event.track
            )
            message = next((reading.as_json() for reading in seen), {}) | event._asdict()
            message |= origin
            if self._client.publish(
                f"{self._topic}/events", json.dumps(message), qos=1
            ).rc.name.endswith("QUEUE_SIZE"):
                self._complain(f"is {_MOST_QUEUED} events behind, so newer ones are dropped")

    def close(self) -> None:
        farewell = self._client.publish(f"{self._topic}/status", "offline", qos=1, retain=True)
        # Messages leave in order, so once this one has, every event has.
        with suppress(RuntimeError, ValueError):
            farewell.wait_for_publish(2)
        if not self._client.is_connected():
            logger.warning(
                "The broker %s is not connected, so queued events are lost", self._broker
            )
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connect(
        self, client: Client, _data: Any, _flags: Any, reason: Any, _extra: Any
    ) -> None:
        if reason.is_failure:
            self._complain(f"refused the connection ({reason})")
        else:
            self._complained = False
            client.publish(f"{self._topic}/status", "online", qos=1, retain=True)

    def _complain(self, trouble: str) -> None:
        if not self._complained:
            logger.warning("The broker %s %s: still trying", self._broker, trouble)
        self._complained = True
