"""The real data sets of ../shared/real, in the default layout."""

import numpy as np
import pandas as pd


def credential(shared):
    """Responses, with a room for each test centre and the vendor's `flagged`, and keys."""
    folder = shared / "real" / "credential_form1"
    rows, key = pd.read_csv(folder / "responses.csv.gz", dtype=str), pd.read_csv(folder / "key.csv")
    test = {"year": 2017, "grade": 12, "subject": "credential"}
    responses = pd.DataFrame(
        {
            **test,
            "student_id": rows.examinee_id,
            "school_id": rows.center_id,
            "answers": rows[key["item"]].fillna(".").sum(axis=1),
            "flagged": rows.flagged == "1",
        }
    )
    return responses, pd.DataFrame([{**test, "key": "".join(key.key)}])


def enem(shared):
    """Responses, without rooms, and keys. The languages paper keeps the 40 items that everybody had."""
    folder = shared / "real" / "enem_itacoatiara"
    responses, keys = (pd.read_csv(folder / name, dtype={"form": str}) for name in ("responses.csv.gz", "key.csv"))
    for rows, column in ((responses, "answers"), (keys, "key")):
        rows[column] = rows[column].where(rows.subject != "LC", rows[column].str[-40:])
        rows["subject"], rows["grade"] = rows.subject.str.lower(), 12
    keys = keys.assign(key=keys.key.map(list)).explode("key", ignore_index=True)
    keys["position"] = keys.groupby(["year", "subject", "form"]).cumcount() + 1
    keys["status"] = np.where(keys.key.isin(list("ABCDE")), "scored", "dropped")
    return responses.rename(columns={"candidate_id": "student_id"}), keys


def in_random_rooms(responses, seed, size=25):
    """Strangers dealt into rooms of uneven size, the same in each subject."""
    rng, students = np.random.default_rng(seed), responses[["year", "student_id"]].drop_duplicates()
    room = pd.Series(0, pd.MultiIndex.from_frame(students))
    for year, count in students.year.value_counts().items():
        weights = rng.uniform(0.5, 1.5, count // size)
        room.loc[year] = rng.choice(len(weights), count, p=weights / weights.sum())
    rooms = room.reindex(pd.MultiIndex.from_frame(responses[["year", "student_id"]])).to_numpy()
    return responses.assign(school_id=(rooms // 3).astype(str), classroom_id=(rooms % 3).astype(str))


def uganda(shared):
    """Responses in their real classes, and keys."""
    folder = shared / "real" / "uganda_ihc"
    responses, keys = (pd.read_csv(folder / name, dtype={"form": str}) for name in ("responses.csv.gz", "keys.csv"))
    return responses, keys
