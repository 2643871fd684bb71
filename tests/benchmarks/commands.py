"""Run whole commands on simulated states, and measure their time and memory."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent
CHECKOUT = Path(__file__).resolve().parents[2]
BASELINE = CHECKOUT.parent / "shared" / "paper_baseline.py"
SIXTY_TESTS = ("years=5", "grades=3,4,5,6,7,8")
SCHOOLS_PER_MILLION = 214  # of tests, in such a state


@dataclass
class Cost:
    seconds: float = 0
    driver: float = 0  # gigabytes at the peak: the Python driver, the JVM, and the largest Python worker
    jvm: float = 0
    worker: float = 0
    total: float = 0
    output: str = ""

    def __str__(self):
        memory = f"driver {self.driver:.2f}, JVM {self.jvm:.1f}, worker {self.worker:.2f}, all {self.total:.1f} GB"
        return f"{self.seconds:6.1f} s ({memory})"


def measure(*command):
    cost, start = Cost(), time.perf_counter()
    process = psutil.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, cwd=CHECKOUT
    )
    while not cost.seconds:
        try:
            cost.output = process.communicate(timeout=0.5)[0]
            cost.seconds = time.perf_counter() - start
        except subprocess.TimeoutExpired:
            with suppress(psutil.Error):
                _note_memory(process, cost)
    if process.returncode:
        raise RuntimeError(f"{command[:2]} failed:\n{cost.output[-2000:]}")
    return cost


def _note_memory(process, cost):
    # A child that the JVM has just forked shows all of the JVM's memory, under another name.
    own = [
        each
        for each in [process, *process.children(recursive=True)]
        if each.name().startswith(("java", "python", "scoreaudit"))
    ]
    sizes = {each: each.memory_info().rss / 2**30 for each in own}
    cost.total = max(cost.total, sum(sizes.values()))
    for each, size in sizes.items():
        role = "jvm" if each.name() == "java" else "worker" if "daemon" in " ".join(each.cmdline()) else "driver"
        setattr(cost, role, max(getattr(cost, role), size))


def simulate(folder, schools, *settings):
    """Returns the arguments of `scoreaudit run` that read it. A state that is already there is kept."""
    if not (folder / "keys.csv").exists():
        options = [word for setting in settings for word in ("--set", setting)]
        measure(
            BIN / "scoreaudit",
            "simulate",
            "--out",
            folder,
            "--schools",
            schools,
            "--seed",
            902,
            "--single-file",
            *options,
        )
    return "--responses", folder / "responses.csv", "--keys", folder / "keys.csv"


def gigabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*")) / 2**30
