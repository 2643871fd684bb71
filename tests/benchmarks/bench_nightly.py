"""Later nights against a full run, on an archive of 60 tests. Each is a whole command, Spark's start included."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from scoreaudit.simulate.frames import simulate_state
from scoreaudit.simulate.state import State

START_SPARK = "import scoreaudit; scoreaudit.local_spark().range(1).count()"
READ_ONE_TABLE = "import scoreaudit, sys; scoreaudit.read_table(sys.argv[1], 'runs').collect()"


def measure(label, *arguments):
    """Wall and CPU seconds of a Python process and all that it starts."""
    started, cpu, peak = time.perf_counter(), {}, {"java": 0, "python": 0}
    with psutil.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
        while job.poll() is None:
            with suppress(psutil.NoSuchProcess):
                for process in [job, *job.children(recursive=True)]:
                    cpu[process.pid] = sum(process.cpu_times()[:2])
                    kind = "java" if process.exe().endswith("java") else "python"
                    peak[kind] = max(peak[kind], process.memory_info().rss / 2**30)
            time.sleep(0.25)
    assert job.returncode == 0, label
    wall = time.perf_counter() - started
    memory = f"JVM {peak['java']:.1f} GB, largest Python {peak['python']:.1f} GB"
    print(f"{label:28} {wall:6.1f} s {sum(cpu.values()):6.1f} CPU-s   {memory}", flush=True)
    return wall


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schools", type=int, default=650)
    state = simulate_state(State(schools=parser.parse_args().schools, years=5, grades=(3, 4, 5, 6, 7, 8)))
    print(f"{len(state.responses):,} rows")
    with tempfile.TemporaryDirectory() as temporary:
        inbox, keys, warehouse = (Path(temporary, name) for name in ("inbox", "keys.csv", "warehouse"))
        inbox.mkdir()
        state.keys.to_csv(keys, index=False)
        for test, rows in state.responses.groupby(["year", "grade", "subject"]):
            rows.to_csv(inbox / "{}_{}_{}.csv".format(*test), index=False)
        del state
        run = ["-m", "scoreaudit", "run", "--responses", inbox, "--keys", keys, "--warehouse", warehouse]
        full = measure("full run", *run)
        idle = measure("night with no change", *run)
        middle = inbox / "2024_5_math.csv"  # it has the most neighbours
        middle.write_text("".join(middle.read_text().splitlines(keepends=True)[:-25]))
        corrected = measure("one test corrected", *run)
        start = measure("start Spark", "-c", START_SPARK)
        read = measure("start Spark, read a table", "-c", READ_ONE_TABLE, warehouse)
    print(f"correction / full run: {corrected / full:.2f}")
    print(
        f"no change / starting Spark: {idle / start:.1f}; / starting it and reading one Delta table: {idle / read:.1f}"
    )


if __name__ == "__main__":
    main()
