"""Runs the benchmarks, and writes their tables into docs/results.md and docs/papers.md.

make bench ARGS="--archives FOLDER [--work FOLDER] [--budget quick|full] [TABLE ...]"
"""

import argparse
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import data
from budget import BUDGETS
from table import publish
from workshop import Workshop

# By module. Each is imported only when it is needed, since some bring libraries of their own.
TABLES = {
    "accuracy": ("one_shot", "enrolment", "few_photos", "drawing_forms", "repository"),
    "finding": ("whole_frames", "quiet_scenes"),
    "printed": ("printed_symbols", "conveyor", "look_alikes"),
    "robots": ("poses", "markers", "counting", "several_sources"),
    "objects": (
        "other_lights",
        "strangers",
        "object_speed",
        "object_commands",
        "additions_to_objects",
    ),
    "clutter": ("cluttered_frames", "cluttered_crops", "object_frames"),
    "lights": ("cards", "site_light"),
    "speed": ("frames", "full_hd", "one_crop", "calls", "commands"),
    "scaling": ("tenfold", "crowds"),
    "soak": ("soak",),
    "sill_net": (
        *("table1", "tables2to4", "table5", "table6", "table7"),
        *("additions_to_tuning", "additions_on_hard_cases", "anchors", "additions_to_pretraining"),
    ),
    "few_shot": ("tables8and9",),
    "gray_card": ("gray_card",),
}
HOMES = {table: module for module, tables in TABLES.items() for table in tables}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(HOMES)}; by default all")
    parser.add_argument("--archives", type=Path, help="the data sets, if they are not unpacked yet")
    parser.add_argument("--work", type=Path, help="keep trained models here, and use them again")
    parser.add_argument("--budget", choices=BUDGETS, default="quick", help="full needs a GPU")
    options = parser.parse_args()
    if strangers := set(options.tables) - set(HOMES):
        parser.error(f"there is no table {', '.join(strangers)}")
    sys.path.append(
        str(Path(__file__).parents[1] / "tests")
    )  # for the virtual camera and its scenes
    if options.archives:
        data.prepare(options.archives)
    with tempfile.TemporaryDirectory() as scratch:
        shop = Workshop((options.work or Path(scratch)).absolute(), BUDGETS[options.budget])
        for name in options.tables or HOMES:
            publish(name, getattr(import_module(HOMES[name]), name)(shop))


if __name__ == "__main__":
    main()
