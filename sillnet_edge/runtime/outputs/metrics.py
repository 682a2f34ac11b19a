"""Tells supervisors how the loop is doing: Prometheus metrics and a health check."""

import logging
import time

from flask import Flask, Response
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from sillnet_edge.runtime.outputs.interface import Output, Update
from sillnet_edge.runtime.outputs.listener import WebServer

logger = logging.getLogger(__name__)

_STALE_SECONDS = 3.0
_BUCKETS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.033, 0.05, 0.1, 0.25, 1)


class Metrics(Output):
    def __init__(self, address: str) -> None:
        registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._latency = Histogram(
            "sillnet_frame_seconds", "Time to process a frame", registry=registry, buckets=_BUCKETS
        )
        self._events = Counter(
            "sillnet_events", "Things that appeared or went", ["type"], registry=registry
        )
        self._dropped = Counter(
            "sillnet_dropped_frames", "Frames that came too fast", registry=registry
        )
        self._reconnects = Counter("sillnet_reconnects", "Returns of the camera", registry=registry)
        self._named = Gauge("sillnet_named_objects", "Named things in view", registry=registry)
        self._totals = (0, 0)
        self._last_frame = -_STALE_SECONDS

        app = Flask(__name__)
        app.add_url_rule(
            "/metrics",
            "metrics",
            lambda: Response(generate_latest(registry), content_type=CONTENT_TYPE_LATEST),
        )
        app.add_url_rule("/health", "health", self._health)
        self._server = WebServer(app, address)
        self._server.start()
        self.url = f"http://{self._server.host}:{self._server.port}"
        logger.info("Metrics at %s/metrics, health at %s/health", self.url, self.url)

    def send(self, update: Update) -> None:
        self._last_frame = time.monotonic()
        self._latency.observe(update.result.latency_ms / 1000)
        self._named.set(sum(bool(reading.label) for reading in update.result.objects))
        self._dropped.inc(update.dropped - self._totals[0])
        self._reconnects.inc(update.reconnects - self._totals[1])
        self._totals = (update.dropped, update.reconnects)
        for event in update.result.events:
            self._events.labels(event.type).inc()

    def close(self) -> None:
        self._server.close()

    def _health(self) -> tuple[str, int]:
        is_fresh = time.monotonic() - self._last_frame < _STALE_SECONDS
        return ("ok\n", 200) if is_fresh else ("no frames\n", 503)
