"""Clocks for a call and for a process."""

import json
import statistics
import subprocess
import sys
import time

REPEATS = 3
PROGRAM = ["-m", "cbct_correction"]
# Linux passes a parent's peak memory on to its child, so a small process in between does the measuring.
MEASURED = (
    "import resource, subprocess, sys, time; start = time.perf_counter(); "
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "use = resource.getrusage(resource.RUSAGE_CHILDREN); "
    "print([time.perf_counter() - start, use.ru_utime + use.ru_stime, use.ru_maxrss])"
)


def repeated(function, patience_s):
    """The results of up to three calls."""
    results, started = [], time.perf_counter()
    while len(results) < REPEATS and (not results or time.perf_counter() - started < patience_s):
        results.append(function())
    return results


def timed(function, *arguments, patience_s=10):
    """The median time of some calls, and the last result."""
    last = []

    def once():
        started = time.perf_counter()
        last[:] = [function(*arguments)]
        return time.perf_counter() - started

    return statistics.median(repeated(once, patience_s)), last[0]


def cost(arguments):
    """Seconds on the clock, seconds of CPU and peak GB of one Python process."""
    run = subprocess.run([sys.executable, "-c", MEASURED, sys.executable, *arguments], capture_output=True, text=True)
    if run.returncode:
        raise SystemExit(run.stderr)
    wall, cpu, peak = json.loads(run.stdout)
    return wall, cpu, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
