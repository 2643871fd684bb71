"""Students whose right and wrong answers fit the test badly. Misfit has many innocent causes, so nobody is flagged."""

import numpy as np
import pandas as pd

from scoreaudit.detectors.ability import ABILITY, abilities, considered_answers, fitting_sample
from scoreaudit.detectors.base import Detector, Evidence, Frames, Model, Work
from scoreaudit.detectors.notable import student_rows
from scoreaudit.stats.groups.ordinary_spread import share_as_high
from scoreaudit.stats.irt.posterior import scored
from scoreaudit.stats.students.guttman import SharesRight, fit_shares_right, guttman_fit
from scoreaudit.stats.students.person_fit import change_tail, lz_star_tail, person_fit
from scoreaudit.warehouse.tables.students import PERSON_FIT

EVERYBODY = "everybody_person_fit"
NOTABLE_LZ_STAR, NOTABLE_CHANGE = -3.5, 4.0

SHARES_RIGHT = Model(
    "shares_right", SharesRight, lambda work: fit_shares_right(considered_answers(fitting_sample(work)))
)


def score_students(work: Work) -> Frames:
    sheet, answers, ability = work.sheet, considered_answers(work), abilities(work).mean
    fit = person_fit(scored(answers), work[ABILITY].binary, np.round(ability * 50) / 50)
    is_tested = np.isfinite(fit.lz_star)
    is_notable = (fit.lz_star < NOTABLE_LZ_STAR) | (np.abs(fit.change) > NOTABLE_CHANGE)
    kept = np.flatnonzero(is_tested & (is_notable | (work.settings.person_fit.keep == "all")))
    own, (lz_star, skewness, change, place) = answers.take(kept), (column[kept] for column in fit)
    guttman = guttman_fit(own, work[SHARES_RIGHT])
    rows = student_rows(
        sheet,
        kept,
        n_items=(own.options >= 0).sum(axis=1),
        n_right=own.right.sum(axis=1),
        ability=ability[kept],
        lz_star=lz_star,
        lz_star_nominal_p=lz_star_tail(lz_star, skewness),
        ht=guttman.ht,
        u3=guttman.u3,
        guttman_errors=guttman.errors,
        normed_guttman_errors=guttman.normed_errors,
        change_z=change,
        change_after=np.where(
            np.isnan(place), np.nan, sheet.forms.positions[own.form, np.nan_to_num(place).astype(int)]
        ),
        change_nominal_p=change_tail(change),
    )
    everybody = pd.DataFrame({"lz_star": fit.lz_star[is_tested], "change_z": fit.change[is_tested]})
    return {PERSON_FIT.name: rows, EVERYBODY: everybody}


def judge_students(evidence: Evidence) -> Frames:
    rows, everybody = evidence.frames[PERSON_FIT.name], evidence.frames[EVERYBODY]
    judged = rows.assign(
        lz_star_share=share_as_high(-rows.lz_star.to_numpy(), -everybody.lz_star.to_numpy()),
        change_share=share_as_high(rows.change_z.abs().to_numpy(), everybody.change_z.abs().to_numpy()),
        n_tested=len(everybody),
    )
    return {PERSON_FIT.name: judged}


PERSON_FITS = Detector("person_fit", (PERSON_FIT,), (ABILITY, SHARES_RIGHT), score_students, judge_students)
