"""Every feature's speed, each benchmark in a fresh process. They read `LEAFLENS_DATA`."""

import subprocess
import sys

for name in (
    "diagnosis",
    "explanations",
    "faithfulness",
    "commands",
    "pages",
    "steps",
    "retraining",
    "scale",
    "lessons",
    "leaves",
    "surveys",
):
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
