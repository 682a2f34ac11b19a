"""DATA folders as people really have them."""

import json

import pytest
from scenes import SIGNS, photo, save, scene

from sillnet_edge import InputError
from sillnet_edge.train.dataset import from_folder


def learnt(folder):
    found = from_folder(folder, None)
    return {name: len(own) for name, own in found.classes.items()}, len(found.unknown)


def signs(folder):
    for name in ("stop", "caution"):
        save(folder / f"{name}.png", SIGNS[name])


def test_a_wrapping_folder_is_looked_into_but_a_lone_class_is_not(tmp_path):
    signs(tmp_path / "zip/my-signs/my-signs")
    save(tmp_path / "zip/__MACOSX/._stop.png", SIGNS["stop"])
    assert learnt(tmp_path / "zip") == ({"caution": 1, "stop": 1}, 0)
    for seed, name in enumerate(("front", "side")):
        save(tmp_path / f"parts/all/{name}/1.jpg", photo("stop", seed=seed))
        save(tmp_path / f"one/bolt/{name}.jpg", photo("stop", seed=seed))
    assert learnt(tmp_path / "parts")[0] == {"front": 1, "side": 1}
    assert learnt(tmp_path / "one")[0] == {"bolt": 2}


def test_a_folders_case_does_not_matter_and_links_are_followed_once(tmp_path):
    signs(data := tmp_path / "data")
    save(data / "Stop/1.jpg", photo("stop"))
    save(data / "_Unknown/1.jpg", photo("first-aid"))
    (data / "Stop/more").symlink_to(
        save(tmp_path / "elsewhere/2.jpg", photo("stop", seed=1)).parent
    )
    (tmp_path / "elsewhere/back").symlink_to(data / "Stop")
    assert learnt(data) == ({"caution": 1, "stop": 3}, 1)


def test_no_picture_is_passed_over_in_silence(tmp_path, caplog):
    signs(tmp_path)
    save(tmp_path / "stop/1.jpg", photo("stop"))
    for name in ("stop.eps", "stop/1.CR2", "stop/2.CR2"):
        (tmp_path / name).write_text("")
    assert learnt(tmp_path)[0] == {"caution": 1, "stop": 2}
    assert [record.message.split()[0][-5:] for record in caplog.records] == ["2.CR2"]
    for number in range(3, 10):
        (tmp_path / f"stop/{number}.CR2").write_text("")
    learnt(tmp_path)
    assert "In all, 8 such files" in caplog.text
    (tmp_path / "yield.eps").write_text("")
    with pytest.raises(InputError, match=r"yield\.eps is PostScript"):
        learnt(tmp_path)


@pytest.mark.parametrize(
    ("home", "listing", "text", "message"),
    [
        ("train2017", "annotations/instances.json", "{}", "train2017 holds a detection set"),
        ("VOC/JPEGImages", "VOC/ImageSets/notes.md", "", "JPEGImages holds a detection set"),
        ("images", "annotations/1.json", '{"shapes": []}', "images holds a detection set"),
        ("JPEGImages", "Annotations/1.xml", "<annotation><object/></annotation>", "no <bndbox>"),
    ],
)
def test_frames_without_their_boxes_are_no_class(tmp_path, home, listing, text, message):
    save(tmp_path / home / "1.jpg", photo("stop"))
    (tmp_path / listing).parent.mkdir()
    (tmp_path / listing).write_text(text)
    with pytest.raises(InputError, match=message):
        learnt(tmp_path)


@pytest.mark.parametrize("layout", ["coco", "voc", "yolo"])
def test_detection_sets_are_learnt_from_their_training_boxes(tmp_path, layout):
    frame, files = scene(("stop", 20, 10, 60), size=(200, 100)), {}
    for split, name in (("train", "stop"), ("val", "held-out")):
        home = {"coco": f"{split}2017", "voc": "JPEGImages", "yolo": f"images/{split}"}[layout]
        save(tmp_path / home / f"{split}1.jpg", frame)
        coco = {
            "images": [{"id": 1, "file_name": f"{split}1.jpg"}],
            "categories": [{"id": 5, "name": name}],
            "annotations": [{"image_id": 1, "category_id": 5, "bbox": [20, 10, 60, 60]}],
        }
        box = "<xmin>21</xmin><ymin>11</ymin><xmax>80</xmax><ymax>70</ymax>"
        voc = f"<annotation><object><name>{name}</name><bndbox>{box}</bndbox></object></annotation>"
        files |= {
            "coco": {f"annotations/instances_{split}2017.json": json.dumps(coco)},
            "voc": {f"Annotations/{split}1.xml": voc, f"ImageSets/Main/{split}.txt": f"{split}1"},
            "yolo": {
                f"labels/{split}/{split}1.txt": f"{int(split == 'val')} 0.25 0.4 0.3 0.6",
                "data.yaml": "names: [stop, held-out]",
            },
        }[layout]
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    [(name, [crop])] = from_folder(tmp_path, None).classes.items()
    assert (name, crop.pixels.shape) == ("stop", (68, 68, 3))
