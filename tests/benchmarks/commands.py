"""Run whole commands on simulated states, and measure their time and memory."""

import re
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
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
    disk: float = 0  # gigabytes at the peak, Spark's scratch files included
    output: str = ""
    stages: Counter = field(default_factory=Counter)  # seconds
    worker_cpu: Counter = field(default_factory=Counter)  # CPU seconds of the Python workers, by stage

    def __str__(self):
        memory = f"driver {self.driver:.2f}, JVM {self.jvm:.1f}, worker {self.worker:.2f}, all {self.total:.1f} GB"
        return f"{self.seconds:6.1f} s ({memory})"

    @property
    def by_stage(self):
        return ", ".join(f"{name} {seconds:.1f}" for name, seconds in self.stages.items())


def measure(*command):
    cost, start, worker_cpu = Cost(), time.perf_counter(), {}
    with tempfile.NamedTemporaryFile() as log:
        used = shutil.disk_usage(log.name).used
        process = psutil.Popen(list(map(str, command)), stdout=log, stderr=log, cwd=CHECKOUT)
        while not cost.seconds:
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.5)
                cost.seconds = time.perf_counter() - start
            cost.output = Path(log.name).read_text()
            cost.disk = max(cost.disk, (shutil.disk_usage(log.name).used - used) / 2**30)
            with suppress(psutil.Error):
                _sample(process, cost, worker_cpu)
    if status:
        raise RuntimeError(f"{command[:2]} failed:\n{cost.output[-2000:]}")
    cost.stages.update(
        {name: float(seconds) for name, seconds in re.findall(r"(\w+): done in ([\d.]+) s", cost.output)}
    )
    return cost


def _sample(process, cost, worker_cpu):
    # A child that the JVM has just forked shows all of the JVM's memory, under another name.
    own = [
        each
        for each in [process, *process.children(recursive=True)]
        if each.name().startswith(("java", "python", "scoreaudit"))
    ]
    sizes = {each: each.memory_info().rss / 2**30 for each in own}
    cost.total = max(cost.total, sum(sizes.values()))
    stage = ["", *re.findall(r"(\w+): started", cost.output)][-1]
    for each, size in sizes.items():
        role = "jvm" if each.name() == "java" else "worker" if "daemon" in " ".join(each.cmdline()) else "driver"
        setattr(cost, role, max(getattr(cost, role), size, _peak(each)))
        if role == "worker":
            before, worker_cpu[each.pid] = worker_cpu.get(each.pid, 0), sum(each.cpu_times()[:2])
            cost.worker_cpu[stage] += worker_cpu[each.pid] - before


def _peak(process):
    """Linux remembers the highest point, which sampling can miss."""
    with suppress(OSError, TypeError):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 2**20
    return 0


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
