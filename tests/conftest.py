import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of reference values and real data, which lies beside the checkout."""
    if not SHARED.is_dir():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("../shared, with the reference values and real data, is not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def spark():
    from scoreaudit.session import local_spark

    session = local_spark()
    yield session
    session.stop()
