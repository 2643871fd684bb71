import os
import shutil
import time
from pathlib import Path

import pytest

# The matrices are small, and idle BLAS threads spin on the cores that Spark needs.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["PYTHONWARNINGS"] = "error::RuntimeWarning"  # for Spark's workers, and commands that tests start

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    is_long = any(map(item.get_closest_marker, ("slow", "cluster", "storage", "connect", "formats", "install")))
    if is_long and time.time() > float(os.environ.get("LONG_CHECKS_UNTIL", "inf")):
        pytest.skip("NOT RUN: CI has no time left for it on this machine")


@pytest.fixture(scope="session")
def shared():
    """The folder of reference values and real data, which lies beside the checkout."""
    if not SHARED.is_dir():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("../shared, with the reference values and real data, is not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from scoreaudit.spark.launcher import JAVA_OPTIONS, SHALLOW_INLINING, class_archive_options, local_spark

    # The tests are mostly planning, and go on long enough for the planner to be worth optimising.
    java_options = [*JAVA_OPTIONS, *SHALLOW_INLINING, *class_archive_options(), "-XX:+UseSerialGC", "-Xmn512m"]
    properties = {
        "spark.sql.shuffle.partitions": "2",
        "spark.local.dir": str(tmp_path_factory.mktemp("scratch")),
        "spark.driver.extraJavaOptions": " ".join(java_options),
    }
    session = local_spark(properties)
    yield session
    session.stop()


@pytest.fixture(scope="session")
def state():
    """The simulated state that `warehouse` holds: 3 years of maths, with (2023, grade 4) in `full` mode."""
    from scoreaudit.studies.simulate.frames import simulate_state
    from scoreaudit.studies.simulate.state import State

    options = {"first_answers": True, "seconds": True, "retests": True, "compromised_items": 6}
    return simulate_state(
        State(seed=3, schools=20, subjects=("math",), cheating_share=0.08, copier_share=0.01, **options)
    )


@pytest.fixture(scope="session")
def warehouse(spark, state, tmp_path_factory):
    """One finished run, shared by all tests: read it, or write to `warehouse_copy`. Its input lies beside it."""
    import scoreaudit
    from scoreaudit.warehouse.opening import open_warehouse

    folder = tmp_path_factory.mktemp("state")
    state.responses.to_parquet(folder / "responses.parquet")
    state.items.to_csv(folder / "keys.csv", index=False)
    scoreaudit.run(folder / "responses.parquet", folder / "keys.csv", folder / "warehouse", spark=spark)
    return open_warehouse(str(folder / "warehouse"), spark)


@pytest.fixture
def warehouse_copy(warehouse, tmp_path):
    from scoreaudit.warehouse.opening import open_warehouse

    return open_warehouse(str(shutil.copytree(warehouse.root, tmp_path / "warehouse")), warehouse.spark)
