"""How many threads this process can really run at once."""

import os
from contextlib import suppress
from pathlib import Path

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_BRIEF_SPIN = "2000"  # rounds; GNU OpenMP's own 300,000 outlast a time slice


def usable_cores() -> int:
    """Within its affinity, a container's CPU limit, and OMP_NUM_THREADS."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    limits = [
        len(os.sched_getaffinity(0)),
        *_quotas(),
        *([int(asked)] if asked.isdecimal() else []),
    ]
    return max(1, int(min(limits)))


def share_the_machine() -> None:
    """For a program, before it loads numpy or torch, whose threads otherwise spin while they wait.

    Beside another process, they would wait for a thread that their spinning keeps off its core.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", _BRIEF_SPIN)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's matrices are small here


def _quotas() -> list[float]:
    """In cores: those of its cgroup and of the groups above it, under cgroups 2 or 1."""
    own = Path()
    with suppress(OSError, IndexError):
        own = Path(_OWN_CGROUPS.read_text().partition("0::/")[2].splitlines()[0])
    files = [[_CGROUPS / group / "cpu.max"] for group in (own, *own.parents)]
    files.append([_CGROUPS / f"cpu/cpu.cfs_{part}_us" for part in ("quota", "period")])
    quotas = []
    for paths in files:
        with suppress(OSError, ValueError):  # no limit is written as "max", or as -1
            quota, period = map(int, " ".join(path.read_text() for path in paths).split())
            quotas += [quota / period] * (quota > 0)
    return quotas
