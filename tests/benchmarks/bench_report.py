"""Time `scoreaudit report` on over 1,000 flagged rooms, from a cold start, and then the opening of its overview.

python -m tests.benchmarks.bench_report [--keep FOLDER]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.report.browser import CHROMIUM, chromium

from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State

COMMAND = Path(sys.executable).with_name("scoreaudit")


def timed(*arguments):
    started = time.perf_counter()
    subprocess.run([COMMAND, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def measure(folder):
    warehouse, out = folder / "warehouse", folder / "report"
    if not warehouse.exists():
        state = simulate_state(State(seed=1, schools=200, cheating_share=0.17))
        state.responses.to_parquet(folder / "responses.parquet")
        state.items.to_csv(folder / "keys.csv", index=False)
        timed(
            "run", "--responses", folder / "responses.parquet", "--keys", folder / "keys.csv", "--warehouse", warehouse
        )
    floor = timed("sql", "--warehouse", warehouse, "SELECT count(*) FROM classroom_findings")
    seconds = timed("report", "--warehouse", warehouse, "--out", out, "--private", folder / "private")
    pages = {kind: len(list((out / kind).iterdir())) for kind in ("rooms", "pairs", "schools")}
    megabytes = sum(path.stat().st_size for path in out.rglob("*.*")) / 1e6
    print(f"Pages: {pages}, {megabytes:.0f} MB")
    print(
        f"Report: {seconds:.1f} s, which is {seconds / floor:.1f} times one SQL count from a cold start ({floor:.1f} s)"
    )
    if CHROMIUM is None:
        print("Overview: skipped, as Chromium is not on the PATH")
        return
    with chromium() as browser:
        page = browser.new_page()
        page.goto((out / "index.html").as_uri())
        page.get_by_role("searchbox").wait_for()
        loaded = page.evaluate("performance.getEntriesByType('navigation')[0].duration")
        print(f"Overview: {(out / 'index.html').stat().st_size / 1e3:.0f} kB, opens in {loaded / 1000:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="Build the warehouse here, or use the one that is here.")
    with tempfile.TemporaryDirectory() as scratch:
        chosen = (parser.parse_args().keep or Path(scratch)).resolve()
        chosen.mkdir(parents=True, exist_ok=True)
        measure(chosen)
