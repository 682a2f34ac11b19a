import json
from pathlib import Path

import pytest
from PIL import Image
from scenes import save

BOX = {"xmin": 2.0, "ymin": 3.0, "xmax": 12.0, "ymax": 9.0}
WHOLE, CUT = (20, 20), (10, 6)
# Each publisher's files, where None is a picture, and the folders and sizes that should result.
SETS = {
    "gtsrb": (
        {
            "Final_Training/Images/00007/a.ppm": None,
            "Final_Test/Images/b.ppm": None,
            "GT-final_test.csv": "Filename;Width;ClassId\nb.ppm;20;3\n",
        },
        {"train/07": WHOLE, "test/03": WHOLE},
    ),
    "btsc": (
        {"Training/00061/a.ppm": None, "Testing/00001/a.ppm": None},
        {"train/61": WHOLE, "test/01": WHOLE},
    ),
    "tt100k": (
        {
            "test/5.jpg": None,
            "annotations.json": json.dumps(
                {
                    "imgs": {
                        "5": {"path": "test/5.jpg", "objects": [{"category": "pl40", "bbox": BOX}]}
                    }
                }
            ),
        },
        {"photos/pl40": CUT},
    ),
    "ctsd": (
        {
            "tsrd-train/005_1.png": None,
            "x/TsignRecgTrain4170Annotation.txt": "005_1.png;20;20;2;3;12;9;5;\r\n",
        },
        {"photos/05": WHOLE},
    ),
    "flickr32": (
        {
            "classes/jpg/HP/1.jpg": None,
            "classes/masks/hp/1.jpg.bboxes.txt": "x y width height\n2 3 10 6\n",
        },
        {"photos/hp": CUT},
    ),
    "belga": (
        {
            "images/1.jpg": None,
            "qset3_internal_and_local.gt": "Kia_1\tKia\t1.jpg\tlogo\t1\t2\t3\t12\t9\n",
        },
        {"photos/Kia": CUT},
    ),
    "cifar-fs": (
        {"data/fox/a.png": None}
        | {f"splits/bertinetto/{s}.txt": "fox" * (s == "test") for s in ("train", "val", "test")},
        {"novel/fox": WHOLE},
    ),
    "cub": (
        {f"images/00{n}.Gull/a.jpg": None for n in (1, 2)},
        {"base/001.Gull": WHOLE, "val/002.Gull": WHOLE},
    ),
    "mini-imagenet": (
        {
            "images/a.jpg": None,
            "train.csv": "filename,label\na.jpg,n01\n",
            "val.csv": "",
            "test.csv": "",
        },
        {"base/n01": WHOLE},
    ),
}


@pytest.mark.parametrize("name", SETS)
def test_a_publishers_layout_becomes_a_folder_per_class(name, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    from layouts import convert

    files, expected = SETS[name]
    for relative, text in files.items():
        (path := tmp_path / "in" / relative).parent.mkdir(parents=True, exist_ok=True)
        save(path, Image.new("RGB", WHOLE)) if text is None else path.write_text(text)
    convert(name, tmp_path / "in", out := tmp_path / "out")
    assert {
        str(p.parent.relative_to(out)): Image.open(p).size for p in out.glob("*/*/*")
    } == expected
