"""A description of the machine, to print beside its figures."""

import os
import platform
import re
import shutil
from pathlib import Path

from .sandbox import Sandbox


def describe(sandbox: Sandbox, spm: Path) -> str:
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    filesystem = sandbox.run("df", "--output=fstype", ".").stdout.split()[-1]
    versions = [sandbox.run(tool, "--version").stdout.strip().replace(" version", "") for tool in (spm, "git")]
    versions.append(f"Python {platform.python_version()}")
    if shutil.which("node"):
        versions.append(f"Node.js {sandbox.run('node', '--version').stdout.strip().lstrip('v')}")
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB, "
        f"Linux {platform.release().partition('-')[0]}, {filesystem}; {', '.join(versions)}. "
        f"Load average at the start: {os.getloadavg()[0]:.1f}."
    )
