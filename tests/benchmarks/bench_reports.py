"""The time to list, fingerprint and load a folder of Smarter Balanced's reports, in CPU seconds of Spark."""

import argparse
import tempfile
from pathlib import Path

import psutil
from tests.ingest.loading import prepared
from tests.ingest.reports import item, report

from scoreaudit.ingest.files import Files
from scoreaudit.spark.session import get_spark


def timed(step, job):
    def cpu():
        return sum(sum(own.cpu_times()[:4]) for own in (psutil.Process(), *psutil.Process().children(recursive=True)))

    start, result = cpu(), job()
    print(f"{step:<40}{cpu() - start:6.1f}", flush=True)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=2_000)
    n_reports, spark = parser.parse_args().reports, get_spark()
    with tempfile.TemporaryDirectory() as folder:
        texts = [report("<id>", [item(n, key=first + n) for n in range(1, 41)]) for first in range(0, 400, 40)]
        for student in range(n_reports):
            Path(folder, f"{student}.xml").write_text(texts[student % 10].replace("&lt;id&gt;", str(student)))
        files = Files(spark)
        files.fingerprints(files.find([f"{folder}/0.xml"]))  # to warm the JVM
        found = timed("list", lambda: files.find([folder]))
        timed("fingerprint", lambda: files.fingerprints(found))
        summary = timed("these again, then parse and judge", lambda: prepared(spark, folder)).summary
        assert (len(summary.files), summary.rows_used) == (1, 40 * n_reports)


if __name__ == "__main__":
    main()
