"""The real score panels of ../shared/real, in the default layout."""

import pandas as pd

from scoreaudit.warehouse.schema import ROOM


def star(shared):
    rows = pd.read_csv(shared / "real" / "star" / "scores.csv.gz", dtype=str).rename(
        columns={"class_id": "classroom_id"}
    )
    rows = rows.melt(["student_id", *ROOM, "grade"], ["reading", "math"], "subject", "scale_score")
    rows = rows.replace({"grade": {"K": "0"}}).astype({"grade": int, "scale_score": float})
    return rows.assign(year=1986 + rows.grade)


def sgp_panel(shared):
    rows = pd.read_csv(shared / "real" / "sgp_panel" / "scores.csv.gz", dtype=str)
    rows = rows.assign(year=rows.year.str[-4:], subject=rows.subject.str.lower())
    return rows.astype({"year": int, "grade": int, "scale_score": float})
