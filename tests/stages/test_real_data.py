"""Real input, from CSV to Delta."""

import numpy as np
import pandas as pd
import pytest
from tests import real_data

import scoreaudit
from scoreaudit.settings import Settings
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.schema import ROOM, TEST


def turned(mark, by):
    return mark if mark == "." else "ABCD"[("ABCD".index(mark) + by) % 4]


def chicago_among_simulated(shared):
    """The two rooms join a simulated grade 6, whose letters are turned so that its key is Chicago's.

    The simulated items are not Chicago's, so both real rooms are odd there, and only M1's block means anything.
    """
    folder = shared / "real" / "chicago_figure1"
    real, key = pd.read_csv(folder / "responses.csv"), "".join(pd.read_csv(folder / "key.csv").key)
    state = simulate_state(State(seed=51, schools=30, grades=(5, 6, 7), subjects=("reading",), cheating_share=0))
    responses = state.responses[state.responses.year - state.responses.grade == 2017].drop(
        columns=["sex", "race", "free_lunch"]
    )
    turn = np.array(list(map(ord, key))) - list(map(ord, state.keys.set_index(TEST).key[2023, 6, "reading"]))
    responses["answers"] = [
        "".join(map(turned, answers, turn)) if grade == 6 else None
        for grade, answers in zip(responses.grade, responses.answers, strict=True)
    ]
    years = []
    for grade, column in [(5, "score_prev"), (6, "score"), (7, "score_next")]:
        # Grade equivalents go onto the simulated scale by the typical room's mean and spread, in a low-scoring school.
        typical, simulated = real[real.classroom == "typical"][column], responses[responses.grade == grade].scale_score
        score = simulated.mean() + simulated.std() * 0.7 * ((real[column] - typical.mean()) / typical.std() - 0.5)
        answers = real.answers.str.replace("?", "-") if grade == 6 else None
        rows = {"year": 2017 + grade, "grade": grade, "subject": "reading", "school_id": "chicago", "answers": answers}
        years.append(real[["student_id"]].assign(classroom_id=real.classroom, scale_score=score, **rows))
    return pd.concat([responses, *years]), pd.DataFrame([{"year": 2023, "grade": 6, "subject": "reading", "key": key}])


@pytest.mark.slow
def test_real_data(spark, shared, tmp_path):
    """One run for all four data sets, whose years and subjects do not meet."""
    credential, credential_key = real_data.credential(shared)
    chicago, chicago_key = chicago_among_simulated(shared)
    star = pd.read_csv(shared / "real/star/scores.csv.gz", dtype=str).rename(columns={"class_id": "classroom_id"})
    star = star.melt(["student_id", *ROOM, "grade"], ["math", "reading"], "subject", "scale_score")
    star["year"] = 1986 + star.grade.replace("K", "0").astype(int)
    panel = pd.read_csv(shared / "real/sgp_panel/scores.csv.gz", dtype=str).query(
        "grade in ['3', '4'] and year < '2021'"
    )
    files = {"credential": credential, "chicago": chicago, "star": star, "panel": panel}
    for name, rows in files.items():
        rows.to_csv(tmp_path / f"responses-{name}.csv", index=False)
    pd.concat([credential_key, chicago_key]).to_csv(tmp_path / "keys.csv", index=False)
    settings = Settings(detectors="paper,tampering,copying")
    summary = scoreaudit.run(tmp_path / "responses-*.csv", tmp_path / "keys.csv", tmp_path / "w", settings, spark)
    assert summary.rows_used == sum(map(len, files.values()))

    def table(name):
        return spark.read.format("delta").load(str(tmp_path / "w" / name)).toPandas()

    measures, findings = table("classroom_measures"), table("classroom_findings")
    suspected = measures.query("classroom_id == 'suspected' and grade == 6").iloc[0]
    assert "DADBCB" in suspected.block_answers
    assert len(suspected.block_students) >= 15
    assert suspected.log_m1 == measures.log_m1.min()

    gains = measures[measures.year.isin([1987, 1988, 1989, 2021])]
    assert set(gains.groupby("year")["mode"].first()) == {"full", "same_year"}
    assert gains.gain.notna().all()
    assert gains.paper_flag.isna().all()
    assert abs(np.average(gains.gain, weights=gains.n_students)) < 0.15
    assert set(findings[findings.year < 2000].status) == {"not_analysed"}

    pairs = table("copying_pairs").query("subject == 'credential' and copier_id < source_id").nsmallest(20, "p_value")
    by_vendor = set(credential.student_id[credential.flagged])
    held = (pairs.copier_id.isin(by_vendor) | pairs.source_id.isin(by_vendor)).sum()
    print(f"{held} of the top 20 pairs hold a candidate whom the vendor flagged; {pairs.flagged.sum()} are flagged")
    assert held >= 5  # chance would give 1
