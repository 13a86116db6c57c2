"""A worker process that has already imported the training libraries, and waits for a job.

The imports are most of the time from pressing Train to the first step.
"""

import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..system.paths import get_home_directory
from ..system.processes import start_module

STANDBY_SECONDS = 900
"""How long an unused standby worker holds its memory."""

_workers: dict[Path, subprocess.Popen[bytes]] = {}
"""By home directory."""
_lock = threading.Lock()


def start_standby_worker(**options: Any) -> None:
    """Start one, unless one is waiting. `options` are those of `subprocess.Popen`."""
    with _lock:
        home = get_home_directory()
        if home not in _workers or _workers[home].poll() is not None:
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            _workers[home] = start_module("jobs.worker", stdin=subprocess.PIPE, **quiet, **options)
            timer = threading.Timer(STANDBY_SECONDS, _dismiss_worker, (home, _workers[home]))
            timer.daemon = True
            timer.start()


def assign_standby_worker(job_directory: Path) -> subprocess.Popen[bytes] | None:
    """Hand a job to the waiting worker, and return it; None if there is none."""
    with _lock:
        worker = _workers.pop(get_home_directory(), None)
    if worker and worker.stdin and worker.poll() is None:
        with suppress(OSError), worker.stdin:
            worker.stdin.write(bytes(job_directory))
            worker.stdin.flush()
            return worker
    return None


def _dismiss_worker(home: Path, worker: subprocess.Popen[bytes]) -> None:
    with _lock:
        if _workers.get(home) is worker:
            del _workers[home]
            worker.kill()
            worker.wait()
