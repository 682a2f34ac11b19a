"""Runs the benchmarks, and writes their tables into docs/results.md.

make bench ARGS="--archives FOLDER [--work FOLDER] [TABLE ...]"
"""

import argparse
import tempfile
from pathlib import Path

import accuracy
import data
import finding
import soak
import speed
from table import publish
from workshop import Workshop

TABLES = {
    table.__name__: table
    for table in (
        *(accuracy.one_shot, accuracy.enrolment, accuracy.few_photos, accuracy.drawing_forms),
        *(accuracy.repository, finding.whole_frames, finding.quiet_scenes),
        *(speed.one_crop, speed.on_gpu, speed.calls, speed.commands, soak.soak),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; by default all")
    parser.add_argument("--archives", type=Path, help="the data sets, if they are not unpacked yet")
    parser.add_argument(
        "--work", type=Path, help="keep the trained models here, and use them again"
    )
    options = parser.parse_args()
    if options.archives:
        data.prepare(options.archives)
    with tempfile.TemporaryDirectory() as scratch:
        shop = Workshop((options.work or Path(scratch)).absolute())
        for name in options.tables or TABLES:
            publish(name, TABLES[name](shop))


if __name__ == "__main__":
    main()
