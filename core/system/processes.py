"""Running one of LeafLens's own modules in a process of its own."""

import os
import subprocess
import sys
from typing import Any

from .paths import PROJECT_DIRECTORY, get_home_directory


def start_module(module: str, *arguments: object, **options: Any) -> subprocess.Popen[bytes]:
    """Start `core.<module>`, whether this package is installed or a checkout.

    `-P` keeps the working directory off `sys.path`, so a `core` or `random.py` there does no harm.
    """
    paths = os.pathsep.join(filter(None, [str(PROJECT_DIRECTORY), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-P", "-m", f"core.{module}", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": paths, "LEAFLENS_HOME": str(get_home_directory())}
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.Popen(command, env=environment, **options)
