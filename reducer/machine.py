"""What this machine, or the container that we run in, can give."""

from __future__ import annotations

import math
import os
import platform
import sys
from collections.abc import Iterator
from pathlib import Path

from reducer.errors import ReduceError

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def require_supported() -> None:
    if sys.platform != "linux" or platform.libc_ver()[0] != "glibc":
        system = "Linux without glibc" if sys.platform == "linux" else platform.system().replace("Darwin", "macOS")
        raise ReduceError(f"tvm-reduce needs Linux with glibc, and this is {system}. Use a Debian container, or WSL.")


def _settings(controller: str, name: str) -> Iterator[str]:
    """Of our control group and each above it, in either version of cgroups. Version 2 names no controller."""
    if not _MEMBERSHIP.exists():
        return
    for line in _MEMBERSHIP.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            for folder in (Path(group), *Path(group).parents):
                if (path := _CGROUPS / controller / folder.relative_to("/") / name).exists():
                    yield path.read_text().strip()


def usable_cores() -> int:
    quotas = [each.split() for each in _settings("", "cpu.max")]
    quotas += map(list, zip(_settings("cpu", "cpu.cfs_quota_us"), _settings("cpu", "cpu.cfs_period_us")))
    limits = [math.ceil(int(quota) / int(period)) for quota, period in quotas if quota.isdigit()]
    return min([len(os.sched_getaffinity(0)), *limits])


def usable_memory() -> int:
    limits = [*_settings("", "memory.max"), *_settings("memory", "memory.limit_in_bytes")]
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([installed, *(int(limit) for limit in limits if limit.isdigit())])
