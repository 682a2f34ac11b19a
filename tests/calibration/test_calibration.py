import json
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import CARD, lit, phone_shot, photo, placard, save, scene, with_card

from sillnet_edge import InputError, Recognizer, calibrate, enroll
from sillnet_edge.calibration import colour
from sillnet_edge.calibration.card import measure
from sillnet_edge.calibration.card_finder import find_card
from sillnet_edge.calibration.profiles import load_profiles, remove_profile
from sillnet_edge.calibration.relighting import PAPER_VECTORS, Lighting, jittered
from sillnet_edge.runtime import calibrate as calibrate_module
from sillnet_edge.runtime import pipeline
from sillnet_edge.runtime.bank.scoring import Bank
from sillnet_edge.runtime.feed import Feed, open_for
from sillnet_edge.runtime.outputs.interface import Output
from sillnet_edge.runtime.sources.modes import CameraOptions
from sillnet_edge.store.manifest import Jitter
from sillnet_edge.vision.geometry import Box, parse_box

virtual_camera = pytest.importorskip("virtual_camera")

ROOM = with_card(scene(("stop", 40, 60, 90)))
SODIUM, DUSK = (1.3, 0.9, 0.25), (0.5, 0.7, 1.2)


@pytest.fixture
def camera(monkeypatch):
    with ExitStack() as stack:

        def plug_in(**light):
            virtual = virtual_camera.LitD435i(ROOM, interval=0.012, **light)
            stack.callback(virtual.install(monkeypatch.setattr).close)
            return virtual

        yield plug_in


def from_picture(tmp_path, name, gains, model=None):
    source = save(tmp_path / "card.png", lit(ROOM, gains))
    return calibrate(name, model or tmp_path / "model", source=source)


@pytest.mark.parametrize("gains", [(1, 1, 1), SODIUM, DUSK, (0.45, 0.45, 0.45), (0.1, 1.5, 0.1)])
def test_the_card_is_found_and_measured_in_any_light(tmp_path, gains):
    profile = from_picture(tmp_path, "here", gains)
    assert profile.rgb == pytest.approx(118 * np.array(gains), abs=0.6)
    corrected = colour.apply_gains(lit(ROOM, gains), profile.as_json()["gains"])
    card = parse_box(CARD).within(corrected).mean((0, 1))
    assert card == pytest.approx([card.mean()] * 3, rel=0.02)


@pytest.mark.parametrize("wall", [40, 150, 235])
@pytest.mark.parametrize("box", [(250, 170, 390, 310), (60, 250, 200, 350), (100, 50, 540, 430)])
def test_a_plain_wall_is_not_taken_for_the_card(wall, box):
    found = find_card(with_card(np.full((480, 640, 3), wall, np.uint8), box=box))
    assert found.shared_area(Box(*box)) == found.area


def test_a_card_in_a_corner_is_found_and_the_patch_is_shown(tmp_path):
    table = with_card(wooden_table(), box=(20, 20, 120, 120))
    profile = calibrate("a", tmp_path, source=save(tmp_path / "table.png", table))
    assert profile.rgb == pytest.approx([118] * 3, abs=0.5)
    patch, shown = parse_box(profile.roi), np.asarray(Image.open(tmp_path / "last-card.jpg"))
    red, green, _ = shown[patch.y1 - 2, patch.x1 + 9].tolist()
    assert green > red + 80


def wooden_table():
    grain = np.random.default_rng(0).normal(1, 0.02, (480, 1, 1))
    return lit(np.full((480, 640, 3), (190, 125, 65)), grain)


@pytest.mark.parametrize(
    "view", [wooden_table(), scene(), scene(("stop", 200, 100, 200)), phone_shot("fuse")]
)
def test_a_view_with_no_card_is_refused_unless_a_roi_insists(view, tmp_path):
    source = save(tmp_path / "view.png", view)
    with pytest.raises(InputError, match=r"no gray card was found.*--roi"):
        calibrate("a", tmp_path, source=source)
    assert calibrate("a", tmp_path, source=source, roi="0,0,20,20").roi == "0,0,20,20"


def test_a_colour_chart_needs_a_roi():
    colours = np.random.default_rng(0).integers(40, 220, (4, 6, 3), np.uint8)
    patches = np.pad(
        colours[:, None, :, None].repeat(50, 1).repeat(50, 3), [(0,), (8,), (0,), (8,), (0,)]
    )
    with pytest.raises(InputError, match=r"chart.*--roi"):
        find_card(np.pad(patches.reshape(264, 396, 3), [(90,), (90,), (0,)], constant_values=120))


def shaded(frame):
    frame = frame.copy()
    frame[:, :320] //= 2
    return frame


@pytest.mark.parametrize(
    ("frames", "why"),
    [
        ([lit(ROOM, (1.5, 1.5, 2.3))], "clipped.*lower the exposure"),
        ([lit(ROOM, [0.15] * 3)], "too dark.*add light"),
        ([shaded(ROOM)], "uneven.*shadows"),
        ([np.roll(ROOM, 12 * (n % 7), 1) for n in range(20)], "moved"),
        ([lit(ROOM, [1 - n / 50] * 3) for n in range(20)], "light changed"),
    ],
)
def test_a_bad_card_is_refused_with_the_reason(frames, why):
    with pytest.raises(InputError, match=why):
        measure(frames, parse_box(CARD))


def test_flicker_averages_out():
    frames = [lit(ROOM, [1 + 0.15 * np.cos(n * 2 * np.pi / 3)] * 3) for n in range(99)]
    assert measure(frames, parse_box(CARD)) == (pytest.approx([118] * 3, abs=0.5), 99)


@pytest.mark.parametrize(
    ("rgb", "kelvin"), [((118, 118, 118), 6504), ((255, 178, 99), 2856), ((255, 228, 206), 5000)]
)
def test_colour_temperatures_of_known_lights(rgb, kelvin):
    assert colour.colour_temperature(rgb) == pytest.approx(kelvin, rel=0.04)


@given(st.tuples(*[st.floats(20, 240)] * 3), st.tuples(*[st.floats(20, 240)] * 3))
def test_gains_give_a_card_the_reference_colour_at_its_own_brightness(rgb, reference):
    corrected = np.array(rgb) * colour.gains_towards(rgb, reference)
    assert colour.tint(corrected) == pytest.approx(colour.tint(reference), rel=1e-4)
    assert corrected.mean() == pytest.approx(np.mean(rgb), rel=1e-4)


def test_profiles_add_to_the_built_in_lights_which_span_the_papers():
    plain = Lighting().ratios(600, np.random.default_rng(0))
    site = Lighting([(150, 100, 30), (60, 80, 140)]).ratios(600, np.random.default_rng(0))
    assert np.array_equal(site[:600], plain)
    assert np.isclose(site[600:], (0.4, 0.8, 14 / 3)).all(1).any()
    papers = PAPER_VECTORS / PAPER_VECTORS[7]
    assert (plain.min(0) < papers.min(0)).all()
    assert (plain.max(0) > papers.max(0)).all()


def test_jitter_of_nothing_changes_nothing_and_hue_keeps_brightness():
    random, picture = np.random.default_rng(0), photo("stop")
    assert np.abs(jittered(picture, Jitter(0, 0, 0, 0), random).astype(int) - picture).max() <= 6
    turned = jittered(picture, Jitter(0, 0, 0, 0.5), random)
    assert np.array_equal(turned.max(2), picture.max(2))
    assert np.abs(turned.astype(int) - picture).max() > 50


def test_profiles_are_listed_plotted_and_removed_before_any_model(cli, tmp_path):
    source, name = save(tmp_path / "card.png", lit(ROOM, SODIUM)), "../bay <b>/é"

    def run(*arguments):
        return cli("calibrate", *arguments, cwd=tmp_path, without=["torch"])

    made = json.loads(run(name, "--source", source, "--roi", CARD, "--json").stdout)
    assert (made["frames"], made["rgb"]) == (1, pytest.approx([153.4, 106.2, 29.5], abs=0.3))
    assert made["cct"] < 3000
    listed = json.loads(run("--list", "--json", "--plot", "lights.png").stdout)
    assert listed == [{"name": name} | made]
    assert Image.open(tmp_path / "lights.png").size == (900, 560)
    assert "there is no model" in cli("info", cwd=tmp_path).stderr
    assert run(name, "--source", source, "--roi", "600,0,90,90").returncode == 2
    assert run(name, "--remove").returncode == 0
    assert load_profiles(tmp_path / "model") == {}
    assert {path.name for path in tmp_path.iterdir()} == {"card.png", "lights.png", "model"}


@pytest.mark.parametrize(
    "light",
    [
        {"kelvin": 3400, "mains": 50},
        {"kelvin": 6000, "brightness": 0.5, "mains": 60},
        {"kelvin": 4500, "brightness": 30},
        {"kelvin": 5000, "brightness": 0.08},
    ],
)
def test_the_first_profile_locks_the_camera_and_puts_it_back(camera, tmp_path, light):
    virtual = camera(**light)
    before = virtual.options()
    profile = calibrate("first", tmp_path, camera="d435i", frames=30)
    assert virtual.options() == before
    assert profile.rgb == pytest.approx([np.mean(profile.rgb)] * 3, rel=0.03)
    assert 90 < np.mean(profile.rgb) < 145
    assert profile.cct == pytest.approx(light["kelvin"], rel=0.08)
    assert (profile.frames, profile.serial) == (30, "42")
    if mains := light.get("mains"):
        cycles = profile.settings.exposure * 2 * mains / 10_000
        assert cycles == pytest.approx(round(cycles), abs=0.01)


def test_later_profiles_compare_with_the_first(camera, tmp_path):
    virtual = camera()
    first = calibrate("first", tmp_path, camera="d435i", frames=10)
    virtual.kelvin, virtual.brightness = 3000, 0.7
    warm = calibrate("warm", tmp_path, camera="d435i", frames=10)
    assert warm.settings == first.settings
    assert warm.rgb[0] > 1.3 * warm.rgb[2]
    remove_profile("first", tmp_path)
    virtual.kelvin, virtual.brightness = 5000, 20
    glare = calibrate("glare", tmp_path, camera="d435i", frames=10)
    assert glare.settings.exposure < first.settings.exposure / 5
    assert glare.settings.white_balance == first.settings.white_balance
    assert glare.vector == pytest.approx(np.array(first.rgb) * 20 ** (1 / 2.2), rel=0.02)


def test_ctrl_c_puts_the_camera_back(camera, tmp_path, monkeypatch):
    virtual = camera(kelvin=3000)
    before, during = virtual.options(), []

    def interrupted(*_):
        during.extend(virtual.options())
        raise KeyboardInterrupt

    monkeypatch.setattr(calibrate_module, "measure", interrupted)
    with pytest.raises(KeyboardInterrupt):
        calibrate("first", tmp_path, camera="d435i")
    assert during != virtual.options() == before
    assert load_profiles(tmp_path) == {}


class Script(Output):
    """Changes the light at given frames, and keeps what the loop gave."""

    def __init__(self, virtual, brightness):
        self.virtual, self.brightness, self.updates, self.options = virtual, brightness, [], []

    def send(self, update):
        self.virtual.brightness = self.brightness.get(update.number, self.virtual.brightness)
        self.updates.append(update)
        self.options.append(self.virtual.options())


def test_run_applies_the_settings_and_exposes_again(camera, model):
    virtual = camera(kelvin=3400)
    settings = calibrate("bay", model, camera="d435i", frames=10).settings
    script = Script(virtual, {20: 25, 90: 1})
    with (
        Recognizer(model, light="bay", region="40,60,90,90") as recognizer,
        open_for(recognizer, None, "d435i", CameraOptions()) as source,
    ):
        pipeline.run([Feed(recognizer, source)], [script], 150)
    locked = [settings.exposure, settings.gain, settings.white_balance, 0, 0]
    assert script.options[19] == script.options[-1] == locked
    assert script.options[89][0] < settings.exposure / 6
    assert [script.updates[n].result.objects[0].label for n in (19, 89, -1)] == ["stop"] * 3
    events = [event.type for update in script.updates for event in update.result.events]
    assert [kind for kind in events if "light" in kind] == ["light_drift", "light_restored"]
    assert virtual.has_settings()


def test_a_profile_from_a_file_cannot_drive_a_camera(camera, model, tmp_path):
    camera()
    from_picture(tmp_path, "phone", SODIUM, model)
    with (
        Recognizer(model, light="phone") as recognizer,
        pytest.raises(InputError, match="--camera"),
    ):
        open_for(recognizer, None, "d435i", CameraOptions())
    with pytest.raises(InputError, match="no light profile 'noon': it has phone"):
        Recognizer(model, light="noon")


def test_a_card_in_view_is_followed_and_drift_is_reported_once(model, tmp_path):
    from_picture(tmp_path, "day", (1, 1, 1), model)
    from_picture(tmp_path, "dusk", DUSK, model)
    with Recognizer(model, light="day", card=CARD) as recognizer:

        def watch(frame):
            results = [recognizer.process(frame) for _ in range(15)]
            events = [e.type for result in results for e in result.events if e.track is None]
            return events, colour.tint(118 * np.array(gains) * recognizer.gains)

        neutral = pytest.approx([1, 1, 1], abs=0.02)
        for gains, events in (
            (DUSK, []),
            (SODIUM, ["light_drift"]),
            ((1, 1, 1), ["light_restored"]),
        ):
            assert watch(lit(ROOM, gains)) == (events, neutral)
        assert watch(shaded(lit(ROOM, SODIUM))) == ([], neutral)  # a hand over the card


def test_run_saves_the_corrected_picture_and_reports_its_gains(cli, model, tmp_path):
    gains = from_picture(tmp_path, "dusk", DUSK, model).as_json()["gains"]
    options = ("--source", "card.png", "--light", "dusk", "--json", "--save", "seen.png")
    assert json.loads(cli("run", *options, cwd=tmp_path).stdout)["gains"] == gains
    card = parse_box(CARD).within(np.asarray(Image.open(tmp_path / "seen.png")))
    assert colour.tint(np.median(card, (0, 1))) == pytest.approx([1, 1, 1], abs=0.02)


def test_correction_restores_the_score_and_enrolment_uses_the_profiles(model, trained, tmp_path):
    from_picture(tmp_path, "sodium", SODIUM, model)
    crop = photo("turn-left", SODIUM)
    with Recognizer(model) as plain, Recognizer(model, light="sodium") as corrected:
        assert corrected.classify(crop).score > plain.classify(crop).score
        assert corrected.classify_many([crop])[0].score == pytest.approx(
            corrected.classify(crop).score
        )
    drawing = save(tmp_path / "dock.png", placard("D7"))
    with_profile = Bank.load(enroll("a", [drawing], model)).classes["a"].vectors[0]
    remove_profile("sodium", model)
    without = Bank.load(enroll("b", [drawing], model, force=True)).classes["b"].vectors[0]
    assert 0.99 < with_profile @ without < 0.999999
