"""Fifteen warehouse placards, and photos of them in real rooms.

The warping here shares no code with the renderer that training uses.
"""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

FONT = "DejaVuSans-Bold.ttf"
YELLOW, BLUE, GREEN, RED = "#fc0", "#14a", "#084", "#c12"
# Lines of text, width over height, plate colour, ink colour.
PLACARDS = {
    "dock-13": (["DOCK", "13"], 1.3, YELLOW, "black"),
    "dock-18": (["DOCK", "18"], 1.3, YELLOW, "black"),
    "aisle-b-05": (["AISLE", "B-05"], 1.4, BLUE, "white"),
    "aisle-b-06": (["AISLE", "B-06"], 1.4, BLUE, "white"),
    "max-500-kg": (["MAX LOAD", "500 kg"], 1.6, "white", "black"),
    "max-800-kg": (["MAX LOAD", "800 kg"], 1.6, "white", "black"),
    "forklifts-only": (["CAUTION", "FORKLIFTS", "ONLY"], 1.2, YELLOW, "black"),
    "forklifts-ahead": (["CAUTION", "FORKLIFTS", "AHEAD"], 1.2, YELLOW, "black"),
    "goods-in": (["GOODS IN"], 4, GREEN, "white"),
    "goods-out": (["GOODS OUT"], 4, GREEN, "white"),
    "fire-exit": (["FIRE EXIT"], 4, RED, "white"),
    "fire-door": (["FIRE DOOR"], 4, RED, "white"),
    "loading-bay-3": (["LOADING BAY 3"], 4, "white", "black"),
    "loading-bay-8": (["LOADING BAY 8"], 4, "white", "black"),
    "keep-clear": (["KEEP CLEAR"], 4, YELLOW, "black"),
}
MAX_TURN, MAX_OFF_AXIS = 45, 50


def draw(lines: list[str], aspect: float, plate: str, ink: str) -> Image.Image:
    width, height = 640, round(640 / aspect)
    picture = Image.new("RGBA", (width, height))
    pen = ImageDraw.Draw(picture)
    pen.rounded_rectangle((0, 0, width - 1, height - 1), 16, plate, ink, 10)
    text = "\n".join(lines)
    box = pen.multiline_textbbox((0, 0), text, ImageFont.truetype(FONT, 100))
    size = 100 * min(0.86 * width / box[2], 0.78 * height / box[3])
    pen.multiline_text(
        (width / 2, height / 2), text, ink, ImageFont.truetype(FONT, size), "mm", align="center"
    )
    return picture


def photograph(placard: Image.Image, room: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A crop of the placard, 80 to 220 pixels wide when seen face on."""
    width = random.uniform(80, 220)
    small = np.asarray(
        placard.resize((round(width * 1.5), round(width * 1.5 * placard.height / placard.width)))
    )
    half = np.array([width, width * placard.height / placard.width]) / 2
    signs = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    axis, tilt = random.uniform(0, 2 * np.pi), np.radians(random.uniform(0, MAX_OFF_AXIS))
    off_axis, _ = cv2.Rodrigues(tilt * np.array([np.cos(axis), np.sin(axis), 0]))
    turn, _ = cv2.Rodrigues(np.array([0, 0, np.radians(random.uniform(-MAX_TURN, MAX_TURN))]))
    points = np.c_[signs * half, np.zeros(4)] @ (turn @ off_axis).T
    corners = points[:, :2] * 600 / (600 + points[:, 2:]) + 200
    source = (signs + 1) / 2 * small.shape[1::-1]
    homography = cv2.getPerspectiveTransform(np.float32(source), np.float32(corners))
    layer = cv2.warpPerspective(small, homography, (400, 400)) / 255
    scene = layer[..., :3] * layer[..., 3:] + cv2.resize(room, (400, 400)) / 255 * (
        1 - layer[..., 3:]
    )
    scene *= random.uniform(0.25, 1.15) * random.uniform(0.8, 1.1, 3)
    scene *= np.linspace(*random.uniform(0.65, 1, 2), 400)[:, None]
    scene = cv2.GaussianBlur(scene, (0, 0), random.uniform(0.4, 1.4))
    scene += random.normal(0, random.uniform(0.002, 0.02), scene.shape)
    margin = np.ptp(corners, axis=0) * random.uniform(0, 0.12)
    (x1, y1), (x2, y2) = (
        (corners.min(0) - margin).astype(int),
        (corners.max(0) + margin).astype(int),
    )
    return (scene[y1:y2, x1:x2].clip(0, 1) * 255).astype(np.uint8)


def write(folder: Path, rooms: list[Path], each: int = 80, seed: int = 0) -> None:
    """Makes folder/drawings and folder/photos."""
    random = np.random.default_rng(seed)
    (folder / "drawings").mkdir(parents=True)
    for name, design in PLACARDS.items():
        placard = draw(*design)
        placard.save(folder / "drawings" / f"{name}.png")
        (folder / "photos" / name).mkdir(parents=True)
        for index in range(each):
            room = np.asarray(Image.open(rooms[random.integers(len(rooms))]).convert("RGB"))
            photo = Image.fromarray(photograph(placard, room, random))
            photo.save(folder / "photos" / name / f"{index}.jpg", quality=85)
