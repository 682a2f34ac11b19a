import json

import pytest
from scenes import save, scene

from sillnet_edge import InputError, evaluate
from sillnet_edge.data.annotations import read_annotations

BOXES = [("stop", 60, 60, 150, 150), ("limit-30", 300, 200, 380, 280), ("other", 450, 60, 520, 130)]
NAMES = [name for name, *_ in BOXES]


def write_csv(folder):
    rows = "".join(
        f"C:\\shots\\a.png;{x1};{y1};{x2};{y2};{name}\r\n" for name, x1, y1, x2, y2 in BOXES
    )
    (folder / "boxes.csv").write_text("File;X1;Y1;X2;Y2;Class\r\n" + rows, encoding="utf-8-sig")


def write_yolo(folder):
    (folder / "labels").mkdir()
    lines = (
        f"{number} {(x1 + x2) / 1280} {(y1 + y2) / 960} {(x2 - x1) / 640} {(y2 - y1) / 480}\n"
        for number, (_, x1, y1, x2, y2) in enumerate(BOXES)
    )
    (folder / "labels/a.txt").write_text("".join(lines))
    (folder / "data.yaml").write_text(f"names: {NAMES}")


def write_coco(folder):
    images = [{"id": n, "file_name": f"{n}.png", "width": 640, "height": 480} for n in "ab"]
    boxes = [
        {"image_id": "a", "category_id": name, "bbox": [x1, y1, x2 - x1, y2 - y1]}
        for name, x1, y1, x2, y2 in BOXES
    ]
    categories = [{"id": name, "name": name} for name in NAMES]
    (folder / "x.json").write_text(
        json.dumps({"images": images, "annotations": boxes, "categories": categories})
    )


def write_voc(folder):
    objects = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{x1 + 1}</xmin><ymin>{y1 + 1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
        for name, x1, y1, x2, y2 in BOXES
    )
    for name, content in (("a", objects), ("b", "")):
        (folder / f"{name}.xml").write_text(f"<annotation>{content}</annotation>")


@pytest.fixture
def frames(tmp_path):
    # The second box holds another class, the third a class that it should not, and b.png a stray.
    save(
        tmp_path / "images/a.png",
        scene(("stop", 60, 60, 90), ("no-entry", 300, 200, 80), ("first-aid", 450, 60, 70)),
    )
    save(tmp_path / "images/b.png", scene(("turn-left", 200, 200, 70)))
    return tmp_path


@pytest.mark.parametrize("write", [write_csv, write_yolo, write_coco, write_voc])
def test_every_format_gives_the_same_boxes_and_scores(frames, recognizer, write):
    write(frames)
    path = frames / "images/a.png"
    assert [
        (n, *box) for n, box in read_annotations(frames)[path].in_frame(path, 640, 480)
    ] == BOXES
    scores = evaluate(frames, recognizer).as_json()
    assert [scores[key] for key in ("frames", "recall", "precision", "false_names")] == [
        2,
        0.5,
        0.25,
        1,
    ]


def test_the_command_looks_through_frames_whose_boxes_lie_beside_them(cli, trained, frames):
    write_csv(frames)
    done = cli("eval", frames / "images", "-m", trained, "--json", "--report", frames / "r.html")
    assert json.loads(done.stdout)["precision"] == 0.25, done.stderr


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.png,1,2,x,4,stop", "not readable"),
        ("a.png,9,9,3,3,stop", "is empty"),
        ("a.png,1,1,9,9,stop\nz.png,1,1,9,9,stop", "lists z.png"),
        ("a.png,900,1,990,9,stop", "lies outside"),
    ],
)
def test_bad_boxes_are_named(frames, recognizer, rows, message):
    (frames / "boxes.csv").write_text(f"file,x1,y1,x2,y2,class\n{rows}\n")
    with pytest.raises(InputError, match=message):
        evaluate(frames, recognizer)


def test_crops_named_after_their_frame_do_not_take_its_boxes(frames):
    write_csv(frames)
    for name in ("stop", "yield"):
        save(frames / "photos" / name / "a.png", scene())
    assert read_annotations(frames / "photos") is None
