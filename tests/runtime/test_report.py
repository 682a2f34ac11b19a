import re

import numpy as np
import pytest
from scenes import SIGNS, photo, placard, save, scene

from sillnet_edge import InputError, Recognizer, evaluate
from sillnet_edge.runtime.evaluation.light_bands import highlights, light_bands
from sillnet_edge.runtime.evaluation.report import THRESHOLDS, write_report

KEYS = ("recall", "precision", "false_names")


def shown(scores):
    return ["–" if scores[key] is None else f"{scores[key]:.1%}" for key in KEYS]  # noqa: RUF001


@pytest.mark.parametrize("region", ["full", "auto"])
def test_every_figure_is_what_eval_gives_at_that_threshold(trained, tmp_path, region):
    things = {
        "stop": "stop",
        "limit-30": "first-aid",
        "caution": placard("Q"),
        "_other": placard("ZZ"),
    }
    rows = ["file,x1,y1,x2,y2,class"]
    for place, (name, sign) in enumerate(things.items()):
        if region == "full":
            save(tmp_path / f"photos/{name}/1.png", photo(sign, (0.3, 0.3, 0.2)))
        else:
            save(
                tmp_path / f"photos/{place}.png",
                scene((sign, 40, 40, 70), ("first-aid", 150, 60, 60), size=(240, 160)),
            )
            rows.append(f"{place}.png,40,40,110,110,{name}")
            (tmp_path / "photos/boxes.csv").write_text("\n".join(rows))
    with Recognizer(trained, region=region) as recognizer:
        scores = write_report(tmp_path / "photos", recognizer, tmp_path / "report.html").as_json()
        assert scores == evaluate(tmp_path / "photos", recognizer).as_json()
    page = (tmp_path / "report.html").read_text()
    assert [re.search(f'id="{key}">(.*?)<', page)[1] for key in KEYS] == shown(scores)
    for threshold in THRESHOLDS[::3]:
        with Recognizer(trained, region=region, threshold=threshold) as recognizer:
            expected = shown(evaluate(tmp_path / "photos", recognizer).as_json())
        assert f"<td>{threshold}<td>{'<td>'.join(expected)}</tr>" in page
    assert (
        page.index("limit-30 as first-aid")
        < page.index("caution: nearest")
        < page.index("By class")
    )
    assert re.search(r'<td>limit-30.*?value="(.*?)"', page, re.DOTALL)[1] == "0.0"
    assert page.count('class="frame"') == 4 * (region == "auto")


def test_only_an_earlier_report_is_replaced(recognizer, tmp_path):
    save(tmp_path / "photos/stop/1.png", photo("stop"))
    (tmp_path / "mine.html").write_text("<title>My page</title>")
    with pytest.raises(InputError, match="not an earlier report"):
        write_report(tmp_path / "photos", recognizer, tmp_path / "mine.html")
    assert (tmp_path / "mine.html").read_text() == "<title>My page</title>"
    for _ in range(2):
        assert write_report(tmp_path / "photos", recognizer, tmp_path / "report.html").names == 1


@pytest.mark.parametrize("sign", [SIGNS["caution"], SIGNS["stop"], placard("A", "#fc0")])
def test_a_signs_own_colour_is_no_cast(sign):
    own = highlights(np.asarray(sign))
    assert light_bands(photo(sign), own) == ("ordinary", "neutral")
    assert light_bands(photo(sign, (0.9, 0.55, 0.3)), own)[1] == "strong"
