import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from tests.deliveries import Inbox, corrected

import scoreaudit


@pytest.fixture(scope="session")
def local(spark, tmp_path_factory):
    """What a first night and a correction give on this machine's disk, with the files of each."""
    folder = tmp_path_factory.mktemp("local")
    inbox = Inbox(folder / "inbox")
    files = inbox.deliver_all()
    scoreaudit.run(files, inbox.keys, folder / "first")
    correction = Inbox(folder / "late").deliver(
        "2024_late", corrected(inbox.rows["2024_east"], np.random.default_rng(0))
    )
    scoreaudit.run(correction, None, shutil.copytree(folder / "first", folder / "corrected"))
    return SimpleNamespace(
        files=files, keys=inbox.keys, correction=correction, first=folder / "first", corrected=folder / "corrected"
    )
