"""A real Mosquitto on loopback, and a listener on it."""

import os
import shutil
import socket
import subprocess

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from scenes import eventually

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")


class Broker:
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}/site"
        self.messages = []
        self.start()

    def start(self):
        # With no configuration file, it listens on loopback only.
        self._process = subprocess.Popen(
            [MOSQUITTO, "-p", str(self.port)], stderr=subprocess.DEVNULL
        )
        eventually(self._is_listening)
        subscribed = []
        self._listener = Client(CallbackAPIVersion.VERSION2)
        self._listener.on_message = lambda _c, _d, m: self.messages.append(
            (m.topic, m.payload.decode())
        )
        self._listener.on_subscribe = lambda *_: subscribed.append(True)
        self._listener.connect("127.0.0.1", self.port)
        self._listener.subscribe("#", 1)
        self._listener.loop_start()
        eventually(lambda: subscribed)

    def stop(self):
        self._listener.disconnect()
        self._listener.loop_stop()
        self._process.terminate()
        self._process.wait()

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
