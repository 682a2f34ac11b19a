"""Gathers the commands, and turns errors into one line and an exit code."""

import logging
import os
import re
import signal
import sys
import warnings

import typer

from sillnet_edge.cli import calibrate, capture, edit, evaluate, model, pretrain, run
from sillnet_edge.errors import InputError, SillnetError
from sillnet_edge.support.cores import share_the_machine
from sillnet_edge.support.names import printable

app = typer.Typer(
    help="Recognise things live, in any light, from one drawing or a few photos per class.\n\n"
    "Start with: train, export, run --camera d435i.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(model.train, model.export, run.run, edit.enroll, calibrate.calibrate),
    *(edit.history, edit.undo, edit.update),
    capture.capture,
    *(evaluate.info, evaluate.inspect, evaluate.bench, evaluate.doctor, capture.cameras),
    *(
        capture.demo,
        pretrain.tune,
        pretrain.pretrain,
        pretrain.pretrain_finder,
        pretrain.pretrain_verifier,
    ),
):
    app.command()(command)
app.command("eval")(evaluate.evaluate)

_WRONG_PATH = (
    FileNotFoundError,
    FileExistsError,
    PermissionError,
    IsADirectoryError,
    NotADirectoryError,
)
_STREAM = re.compile(r"(--[\w-]+=)?((?:rtsp|mqtt)s?):/", re.IGNORECASE)
_STREAM_OPTIONS = {"rtsp": "--source", "mqtt": "--mqtt"}


def _refuse_stray_addresses(arguments: list[str]) -> None:
    """Taken for a path or an extra argument, one would be printed with its password."""
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if found := _STREAM.match(argument):
            scheme = found[2].lower()
            option = _STREAM_OPTIONS[scheme[:4]]
            if (found[1] or before).rstrip("=") != option or argument[found.end() :][:1] != "/":
                raise InputError(f"give an address as {option} {scheme}://HOST/…")


def main(arguments: list[str] | None = None) -> None:
    logger = logging.getLogger("sillnet_edge")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    share_the_machine()
    # OpenCV's own messages repeat ours.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    warnings.filterwarnings("ignore", "Image size")  # Pillow's limit is below the one we enforce
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as cleanly as for Ctrl-C
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as nohup leaves it
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        _refuse_stray_addresses(sys.argv[1:] if arguments is None else arguments)
        app(arguments, prog_name="sillnet-edge")
    except (SillnetError, OSError) as error:
        print(f"error: {printable(' '.join(str(error).splitlines()))}", file=sys.stderr)
        sys.exit(
            InputError.exit_code
            if isinstance(error, _WRONG_PATH)
            else getattr(error, "exit_code", 1)
        )
