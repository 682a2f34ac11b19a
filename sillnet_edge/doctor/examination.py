"""Runs each trial in a process of its own, since a broken library can abort at import."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sillnet_edge.doctor import machine
from sillnet_edge.doctor.machine import Finding
from sillnet_edge.doctor.trials import TRIALS, Trial
from sillnet_edge.support.extras import is_jetson
from sillnet_edge.support.names import printable

_PATIENCE_SECONDS = 180
_CHILD = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]);"
    "from sillnet_edge.doctor.trials import report; report(int(sys.argv[2]), sys.argv[3] == 'gpu')"
)


def examine() -> list[Finding]:
    driver = machine.check_driver()
    with ThreadPoolExecutor(3) as pool:
        tried = list(pool.map(lambda trial: _isolated(trial, driver.state != "absent"), TRIALS))
    return [
        driver,
        *machine.check_packages(machine.installed_packages(), is_jetson()),
        *tried,
        *machine.check_usb(Path("/")),
        *machine.check_power(machine.output_of("nvpmodel", "-q")),
    ]


def _isolated(trial: Trial, has_gpu: bool) -> Finding:
    arguments = json.dumps(sys.path), str(TRIALS.index(trial)), "gpu" if has_gpu else "none"
    try:
        done = subprocess.run(
            [sys.executable, "-c", _CHILD, *arguments],
            capture_output=True,
            errors="replace",
            timeout=_PATIENCE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return Finding(trial.topic, "broken", f"no answer in {_PATIENCE_SECONDS} s", trial.fix())
    if done.returncode == 0:
        return Finding(*json.loads(done.stdout.splitlines()[-1]))
    last_words = (done.stderr.strip().splitlines() or ["no message"])[-1]
    end = f"crashes ({signal.strsignal(-done.returncode)})" if done.returncode < 0 else "fails"
    return Finding(trial.topic, "broken", printable(f"it {end}: {last_words}"), trial.fix())
