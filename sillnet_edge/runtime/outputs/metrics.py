"""Tells supervisors how the loop is doing: Prometheus metrics and a health check."""

import logging
import time
from collections.abc import Iterator
from math import inf
from typing import get_args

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
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from sillnet_edge.runtime.outputs.interface import Output, Update
from sillnet_edge.runtime.outputs.listener import WebServer
from sillnet_edge.runtime.results import Verdict

logger = logging.getLogger(__name__)

_STALE_SECONDS = 3.0
_BUCKETS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.033, 0.05, 0.1, 0.25, 1)


class _Tallies(Collector):
    """Read from each camera's newest result when they are scraped."""

    def __init__(self, newest: dict[int, Update]) -> None:
        self._newest = newest

    def collect(self) -> Iterator[Metric]:
        crossings = CounterMetricFamily(
            "sillnet_crossings",
            "Things that crossed",
            labels=["camera", "line", "direction", "label"],
        )
        zones = GaugeMetricFamily(
            "sillnet_zone_objects", "Things in a zone", labels=["camera", "zone", "label"]
        )
        kits = GaugeMetricFamily("sillnet_kit", "1 for the verdict", labels=["camera", "verdict"])
        for update in list(self._newest.values()):
            camera, result = str(update.camera + 1), update.result
            for line, directions in (result.crossings or {}).items():
                for direction, counts in directions.items():
                    for label, count in counts.items():
                        crossings.add_metric([camera, line, direction, label], count)
            for zone, counts in (result.counts or {}).items():
                for label, count in counts.items():
                    zones.add_metric([camera, zone, label], count)
            for verdict in get_args(Verdict) if result.kit else ():
                kits.add_metric([camera, verdict], int(verdict == result.kit))
        yield from (family for family in (crossings, zones, kits) if family.samples)


class Metrics(Output):
    def __init__(self, address: str, cameras: int = 1) -> None:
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
        self._newest: dict[int, Update] = {}
        self._last_frames = [-inf] * cameras
        registry.register(_Tallies(self._newest))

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
        if update.is_fresh:
            self._last_frames[update.camera] = time.monotonic()
            self._latency.observe(update.result.latency_ms / 1000)
        before, self._newest[update.camera] = self._newest.get(update.camera), update
        self._named.set(sum(bool(r.label) for u in self._newest.values() for r in u.result.objects))
        self._dropped.inc(update.dropped - (before.dropped if before else 0))
        self._reconnects.inc(update.reconnects - (before.reconnects if before else 0))
        for event in update.result.events:
            self._events.labels(event.type).inc()

    def close(self) -> None:
        self._server.close()

    def _health(self) -> tuple[str, int]:
        is_fresh = time.monotonic() - min(self._last_frames) < _STALE_SECONDS
        return ("ok\n", 200) if is_fresh else ("no frames\n", 503)
