"""Commands that describe a model or this machine."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, echo

from sillnet_edge.cli import options
from sillnet_edge.cli.options import DEFAULT_MODEL
from sillnet_edge.support.names import printable

_WEAKEST_SHOWN = 5


def evaluate(
    photos: Annotated[Path, Argument(help="A folder of crops per class, or frames with boxes.")],
    model: options.ModelFolder = DEFAULT_MODEL,
    region: Annotated[
        str | None, Option(help="Where to look, as for `run`. By default full, or auto with boxes.")
    ] = None,
    backend: options.BackendName = "auto",
    threshold: options.Threshold = None,
    light: options.Light = None,
    verify: options.Verify = True,
    report: Annotated[Path | None, Option(help="Write the details to this HTML file.")] = None,
    as_json: options.Json = False,
) -> None:
    """Score the model on labelled photos.

    Example: sillnet-edge eval photos --report report.html
    """
    from sillnet_edge.data.annotations import read_annotations
    from sillnet_edge.runtime.evaluation.scores import evaluate as score
    from sillnet_edge.runtime.recognition.recognizer import Recognizer

    region = region or ("auto" if read_annotations(photos) else "full")
    with Recognizer(
        model, backend=backend, region=region, threshold=threshold, light=light, verify=verify
    ) as recognizer:
        if report:
            from sillnet_edge.runtime.evaluation.report import write_report

            scores = write_report(photos, recognizer, report).as_json()
        else:
            scores = score(photos, recognizer).as_json()
    if as_json:
        echo(json.dumps(scores))
        return
    frames = scores["frames"]
    echo(f"{scores['images']} " + (f"boxes in {frames} frames" if frames else "photos"))
    if scores["accuracy"] is not None:
        echo(f"accuracy     {scores['accuracy']:.2%}  the nearest class is right")
        echo(f"recall       {scores['recall']:.2%}  right, and not rejected")
    if scores["precision"] is not None:
        echo(f"precision    {scores['precision']:.2%}  of the names given are right")
    if scores["false_names"] is not None:
        folders = ", ".join(scores["rejected_folders"])
        echo(f"false names  {scores['false_names']:.2%}  of the things to reject: {folders}")
    weakest = sorted(
        (c["accuracy"], name) for name, c in scores["per_class"].items() if c["accuracy"] < 1
    )
    if weakest:
        echo(
            "weakest      "
            + ", ".join(f"{name} {share:.1%}" for share, name in weakest[:_WEAKEST_SHOWN])
        )


def info(
    model: options.ModelFolder = DEFAULT_MODEL,
    pictures: Annotated[
        bool, Option("--pictures", help="List each class's pictures, with their ids.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Describe a model, and check that its files are whole.

    Example: sillnet-edge info --json
    """
    from sillnet_edge.calibration.profiles import load_profiles
    from sillnet_edge.store.folder import Model, read_consistently

    facts = read_consistently(model, Model.describe)
    facts["lights"] = list(load_profiles(model))
    if as_json:
        echo(json.dumps(facts))
        return
    echo(f"id          {facts['id']}")
    echo(
        f"kind        {facts['kind']}\ninput       {facts['input_size']} px\nprecision   {facts['precision']}"
    )
    for precision, path in facts["graphs"].items():
        echo(f"{precision} graph  {path}")
    echo(f"classes     {len(facts['classes'])}: {', '.join(facts['classes'])}")
    echo(f"lights      {', '.join(facts['lights']) or 'none calibrated'}")
    for name, own in facts["pictures"].items() if pictures else ():
        echo(f"\n{name}")
        for picture in own:
            form = "drawing" if picture["drawn"] else "photo"
            line = "  {id}  {origin:<4}  {status:<8}  {0:<7}  {source}".format(form, **picture)
            echo(printable(line))


def inspect(
    picture: Annotated[Path, Argument(help="A crop of one symbol.")],
    model: options.ModelFolder = DEFAULT_MODEL,
    onto: Annotated[
        str | None, Option(help="The class or drawing that gets the photo's light.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="By default, inspect.png.")
    ] = None,
) -> None:
    """Draw a photo's semantic and illumination features.

    Example: sillnet-edge inspect dusk.jpg --onto stop
    """
    from sillnet_edge.runtime.evaluation import inspection
    from sillnet_edge.runtime.outputs.terminal import describe
    from sillnet_edge.store.atomic import require_new, unused_path
    from sillnet_edge.vision.io import save_picture

    path = require_new(output) if output else unused_path(Path("inspect.png"))
    sheet, reading = inspection.inspect(picture, model, onto)
    save_picture(sheet, path)
    echo(f"{describe(reading)}: see {path}")


def bench(
    model: options.ModelFolder = DEFAULT_MODEL,
    backend: options.BackendName = "auto",
    as_json: options.Json = False,
) -> None:
    """Time each stage on this machine.

    Example: sillnet-edge bench --backend tensorrt
    """
    from sillnet_edge.runtime.evaluation.timing import benchmark
    from sillnet_edge.runtime.recognition.recognizer import Recognizer

    with Recognizer(model, backend=backend) as recognizer:
        times = benchmark(recognizer)
    if as_json:
        echo(json.dumps(times))
        return
    echo(f"{times['backend']}, {times['precision']}")
    echo(f"one crop         {times['p50_ms']:.3f} ms (p99 {times['p99_ms']:.3f})")
    echo(f"in batches       {times['crops_per_s']:,} crops/s")
    for stage, milliseconds in times["stages_ms"].items():
        echo(f"{stage.replace('_', ' '):<16} {milliseconds:.3f} ms")
    echo("A 640x480 frame with three things:")
    for stage, milliseconds in times["frame_ms"].items():
        echo(f"  {stage.replace('_', ' '):<14} {milliseconds:.3f} ms")


def doctor(as_json: options.Json = False) -> None:
    """Check this machine, and say how to fix what is wrong.

    Exits 1 if something is broken. What is merely absent, such as a GPU, is not.

    Example: sillnet-edge doctor
    """
    from sillnet_edge.doctor.examination import examine

    findings = examine()
    if as_json:
        echo(json.dumps([finding._asdict() for finding in findings]))
    else:
        for topic, state, detail, fix in findings:
            echo(f"{state:<7} {topic:<13} {detail}" + (f"\n{'':<21} fix: {fix}" if fix else ""))
    raise Exit(any(finding.state == "broken" for finding in findings))
