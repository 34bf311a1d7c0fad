"""Timing a whole Python process."""

import os
import subprocess
import sys
import time


def python(*arguments) -> tuple[float, float]:
    """Seconds and peak gigabytes. A child's peak counts its parent's, so the parent must stay small."""
    words, began = [sys.executable, *map(str, arguments)], time.perf_counter()
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(words)}")
    return time.perf_counter() - began, usage.ru_maxrss / 1e6
