import time
from contextlib import ExitStack

import pytest
from scenes import scene

from sillnet_edge import InputError, Recognizer
from sillnet_edge.runtime import pipeline
from sillnet_edge.runtime.feed import Feed
from sillnet_edge.runtime.outputs.interface import Output
from sillnet_edge.runtime.sources.interface import Frame
from sillnet_edge.runtime.sources.reconnecting import Connection, ConnectionLostError, LiveSource


class Camera(Connection):
    description, fps = "camera", 30

    def __init__(self, sign, is_plugged_in=True):
        self.rgb, self.is_plugged_in = scene((sign, 60, 50, 70), size=(240, 180)), is_plugged_in

    def connect(self):
        if not self.is_plugged_in:
            raise InputError("it is away")
        return self

    def read(self):
        time.sleep(0.02)
        if not self.is_plugged_in:
            raise ConnectionLostError("unplugged")
        return Frame(self.rgb, time.time(), self.description)


def test_an_unplug_ends_its_own_tracks_while_the_other_cameras_go_on(trained):
    cameras = Camera("stop"), Camera("caution"), Camera("first-aid", False)
    history, kits = [], []

    class Script(Output):
        def send(self, update):
            history.extend((update.camera, e.type, e.label) for e in update.result.events)
            if update.camera == 0:
                kits.append(update.result.kit)
            if kits[-1:] == ["complete"] and (0, "gone", "stop") not in history:
                cameras[0].is_plugged_in = False
            elif (0, "gone", "stop") in history and not cameras[2].is_plugged_in:
                assert (kits[-1], update.is_fresh, update.result.objects) == ("obscured", False, [])
                cameras[0].is_plugged_in = cameras[2].is_plugged_in = True
            if sum(kind == "appeared" for _, kind, _ in history) == 4 and update.is_fresh:
                raise KeyboardInterrupt

    with ExitStack() as stack, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        first = stack.enter_context(Recognizer(trained, zones="40,30,110,110", expect="stop=1"))
        recognizers = [first, Recognizer(first), Recognizer(first)]
        sources = [stack.enter_context(LiveSource(camera.connect, "camera")) for camera in cameras]
        pipeline.run(list(map(Feed, recognizers, sources, range(3))), [Script()])
    for place, (label, visits) in enumerate((("stop", 2), ("caution", 1), ("first-aid", 1))):
        own = [event[1:] for event in history if event[0] == place]
        assert own == [("appeared", label), ("gone", label)] * visits
    assert all(recognizer.engine is first.engine for recognizer in recognizers)
