import os

import pytest

from sillnet_edge.support import cores


@pytest.mark.parametrize(
    ("files", "threads", "expected"),
    [
        ({}, "", 8),
        ({}, "3", 3),
        ({"cpu.max": "max 100000"}, "many", 8),
        ({"cpu.max": "50000 100000"}, "", 1),
        ({"jobs/cpu.max": "250000 100000", "jobs/ours/cpu.max": "max 100000"}, "4", 2),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, "", 4),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, "", 8),
    ],
)
def test_threads_follow_the_tightest_limit(tmp_path, monkeypatch, files, threads, expected):
    for name, text in (files | {"own": "0::/jobs/ours\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cores, "_CGROUPS", tmp_path)
    monkeypatch.setattr(cores, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    assert cores.usable_cores() == expected
