"""Read files as a first run would, without the cost of writing Delta tables."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from scoreaudit.ingest.delivery import IngestSummary, prepare
from scoreaudit.ingest.keys import item_rows
from scoreaudit.settings import Settings, load_settings
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.inputs import RESPONSES

LAYOUTS = Path(__file__).resolve().parents[2] / "conf" / "layouts"
CONTENT = [name for name in RESPONSES.names if name not in ("file", "line", "n_rows", "as_read", "attempt")]
HEADER = "year,grade,subject,school_id,classroom_id,student_id,answers,scale_score"


@dataclass
class Loaded:
    used: pd.DataFrame
    rejected: pd.DataFrame
    items: pd.DataFrame
    tests: list[dict]
    summary: IngestSummary

    def by_student(self, column):
        return dict(zip(self.used.student_id, self.used[column], strict=True))

    def reasons(self):
        return dict(zip(self.rejected.student_id, self.rejected.reason, strict=True))


def layout(name, *overrides):
    return load_settings(LAYOUTS / f"{name}.toml", overrides)


def prepared(spark, responses, keys=None, settings=None, **inputs):
    responses = responses if isinstance(responses, list) else [responses]
    settings = settings or Settings.model_validate({"input": inputs})
    return prepare(Warehouse(spark, ""), [str(path) for path in responses], keys and str(keys), settings)


def load(spark, responses, keys=None, settings=None, **inputs):
    delivery = prepared(spark, responses, keys, settings, **inputs)
    collected = delivery.plan.rows.collect()
    delivery.discard()
    rows = pd.DataFrame(collected, columns=delivery.plan.rows.columns, dtype=object)
    rows = rows.sort_values(["year", "grade", "subject", "school_id", "classroom_id", "student_id", "file", "line"])
    used, rejected = (rows[keep].reset_index(drop=True) for keep in (rows.reason.isna(), rows.reason.notna()))
    summary, after = delivery.summary, delivery.plan.after
    assert (summary.rows_used, sum(summary.set_aside.values())) == (used.n_rows.sum(), rejected.n_rows.sum())
    assert summary.rows_read == rows.n_rows.sum()
    return Loaded(used, rejected, pd.DataFrame(item_rows(after.keys), dtype=object), after.loaded_tests(), summary)


def write(path, *lines, encoding="utf-8", end="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((end.join(lines) + end).encode(encoding))
    return path
