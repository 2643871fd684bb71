"""The paper's item model against scikit-learn, one call per item, in CPU seconds on one core."""

import time
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression
from tests.analysing import sheets_of
from threadpoolctl import threadpool_limits

from scoreaudit.detectors.base import Work
from scoreaudit.detectors.paper import ITEM_LOGIT
from scoreaudit.settings import Settings
from scoreaudit.stats.paper.item_logit import categories, fit_item_logit
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State

STUDENTS = 70_000


def main():
    state = simulate_state(State(seed=901, schools=1200))
    sheet = sheets_of(state.responses, state.keys)[2023, 4, "math"]
    predictors = Work(sheet, Settings())[ITEM_LOGIT].design.predictors(sheet.students)
    rows = np.flatnonzero(np.isfinite(predictors).all(axis=1))[:STUDENTS]
    answers, predictors = sheet.answers.take(rows), predictors[rows]
    chosen = categories(answers.options, answers.n_options)
    print(f"{len(rows):,} students x {answers.n_items} items x {predictors.shape[1]} predictors; the target is 8 times")
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        start = time.process_time()
        model = fit_item_logit(answers, predictors)
        ours = time.process_time() - start
        print(f"scoreaudit: {ours:.2f} s, log likelihood {model.log_likelihood:,.1f}")
        for solver in ("lbfgs", "newton-cholesky", "newton-cg"):
            start = time.process_time()
            fits = [LogisticRegression(C=1e6, solver=solver).fit(predictors[:, 1:], item) for item in chosen.T]
            theirs = time.process_time() - start
            log_likelihood = sum(
                fit.predict_log_proba(predictors[:, 1:])[
                    np.arange(len(item)), np.searchsorted(fit.classes_, item)
                ].sum()
                for fit, item in zip(fits, chosen.T, strict=True)
            )
            print(f"{solver}: {theirs:.1f} s, log likelihood {log_likelihood:,.1f}; {theirs / ours:.0f} times as long")


if __name__ == "__main__":
    main()
