"""Spark's daemon for Python workers, with the heavy imports done once, before it forks."""

import gc
import sys
from importlib import import_module

if __name__ == "__main__":
    # Spark puts its zipped copy of pyspark first. That holds no bytecode, so it takes seconds to import.
    sys.path[:] = [path for path in sys.path if not path.endswith(("pyspark.zip", "-src.zip", ".jar"))]
    gc.disable()
    daemon = import_module("pyspark.daemon")
    for name in (
        "scoreaudit.stages.findings",
        "scoreaudit.stages.summaries",
        "scipy.optimize",
        "statsmodels.genmod.generalized_linear_model",
    ):
        import_module(name)
    gc.freeze()  # a worker collects garbage after every task, and would go through all these modules each time
    gc.enable()
    daemon.manager()
