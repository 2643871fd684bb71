"""Load files into a warehouse night after night, without analysing them."""

import itertools
import os

from deltalake import DeltaTable
from tests.ingest.loading import write

from scoreaudit.ingest import delivery as ingest
from scoreaudit.settings import Settings

SETTINGS = Settings.model_validate({"input": {"max_unusable": 1, "coding": {"right": "+"}}})
KEYS = "year,grade,subject,key"
_clock = itertools.count(1_700_000_000, 10)


def deliver(path, *lines):
    write(path, *lines)
    os.utime(path, (now := next(_clock), now))
    return str(path)


def night(warehouse, responses, keys=None, run_id="run", settings=SETTINGS, accept=()):
    return ingest.commit(warehouse, ingest.prepare(warehouse, responses, keys, settings, accept), run_id)


def stored(warehouse, name):
    return DeltaTable(f"{warehouse.root}/{name}").to_pyarrow_table().to_pylist()
