"""The published copying indices, for the pairs that are stored or asked about."""

import numpy as np
import pandas as pd

from scoreaudit.detectors.ability import fitting_sample
from scoreaudit.detectors.base import CannotFit, Model, Work, list_column
from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.stats.copying import similarity
from scoreaudit.stats.copying.number_wrong import number_wrong_indices
from scoreaudit.stats.copying.number_wrong_groups import NumberWrongGroups, fit_groups
from scoreaudit.stats.copying.score import PairScores
from scoreaudit.stats.irt.modes import modal_abilities
from scoreaudit.stats.irt.options import NominalModel, fit_nominal

MOST_PAIRS_KEPT = 10_000_000  # in one test, with copying.keep=all; they pass through one worker's memory
LARGEST_GROUP = 10_000  # ingest holds rooms to this, but not schools
ABILITY_PRIOR_SD = 3.0  # only keeps the ability of a perfect sheet finite
GUESSING_WITHOUT_OPTIONS = 0.2


def pairing_groups(work: Work) -> np.ndarray:
    """Each student's room or school, as a number that rises down the rows."""
    return work.sheet.students[work.settings.copying.within].to_numpy()


def check_group_sizes(work: Work, sizes: Ints) -> None:
    if sizes.max(initial=0) > LARGEST_GROUP:
        raise CannotFit(f"{sizes.max():,} students would be paired with each other, and the limit is {LARGEST_GROUP:,}")
    if work.settings.copying.keep == "all" and (n_pairs := sizes @ (sizes - 1)) > MOST_PAIRS_KEPT:
        raise CannotFit(f"copying.keep=all would store {n_pairs:,} pairs, and the limit is {MOST_PAIRS_KEPT:,} a test")


def _fit_groups(work: Work) -> NumberWrongGroups:
    check_group_sizes(work, np.bincount(pairing_groups(work)[work.sheet.answered]))
    return fit_groups(work.sheet.answers.take(work.sheet.answered))


NUMBER_WRONG = Model("number_wrong_groups", NumberWrongGroups, _fit_groups)
NOMINAL = Model("nominal", NominalModel, lambda work: fit_nominal(fitting_sample(work).sheet.answers, tolerance=0.1))


def describe_pairs(work: Work, pairs: PairScores, compared: Answers) -> pd.DataFrame:
    """Rows of `copying_pairs`, not yet judged: each pair one way, and at once the other.

    compared: the answers that the score rests on. The counts use those too; the published indices use every answer.
    """
    sheet, nominal = work.sheet, work[NOMINAL]
    involved, both = np.unique(np.column_stack([pairs.first, pairs.second]).ravel(), return_inverse=True)
    copiers, sources = both, both.reshape(-1, 2)[:, ::-1].ravel()
    answers = sheet.answers.take(involved)
    compared, by_model = compared.take(involved), (answers, _chances(answers, nominal), copiers, sources)
    rows, places = np.nonzero((answers.options >= 0) & (compared.options < 0))
    left_out = list_column(sheet.forms.positions[answers.form[rows], places], rows, len(involved))
    omega = similarity.omega(*by_model)
    guessing = None if sheet.forms.knows_options else GUESSING_WITHOUT_OPTIONS
    wrong = number_wrong_indices(
        work[NUMBER_WRONG], answers, copiers, sources, work.settings.copying.s2_reading, guessing
    )
    return named_rows(work, pairs).assign(
        **_counts(compared, nominal, copiers, sources),
        left_out=left_out.take(copiers),
        **{f"{name}_p": np.exp(getattr(wrong, f"log_{name}")) for name in ("s2", "s1", "k", "k1", "k2")},
        omega=omega.z,
        omega_p=np.exp(omega.log_p),
        gbt_p=np.exp(similarity.log_gbt(*by_model)),
        conditional_gbt_p=np.exp(similarity.log_conditional_gbt(*by_model)),
        m4_p=np.exp(similarity.log_m4(*by_model)),
    )


def named_rows(work: Work, pairs: PairScores) -> pd.DataFrame:
    """Each pair's students and scores, one way and at once the other."""
    students, both = work.sheet.students, np.column_stack([pairs.first, pairs.second])
    copiers, sources = both.ravel(), both[:, ::-1].ravel()
    return pd.DataFrame(
        {
            "school_id": students.school_id.array[copiers],
            "classroom_id": students.classroom_id.array[copiers],
            "copier_id": students.student_id.array[copiers],
            "source_id": students.student_id.array[sources],
            "source_classroom_id": students.classroom_id.array[sources],
            "copy_score": np.column_stack([pairs.first_copied, pairs.second_copied]).ravel().astype(float),
            "pair_score": np.repeat(pairs.either_copied, 2).astype(float),
        }
    )


def _chances(answers: Answers, nominal: NominalModel) -> Floats:
    abilities = modal_abilities(answers, nominal.log_chances, prior_sd=ABILITY_PRIOR_SD)
    return similarity.chances_by_place(answers, abilities, nominal.chances)


def _counts(answers: Answers, nominal: NominalModel, copiers: Ints, sources: Ints) -> dict[str, np.ndarray]:
    chances = _chances(answers, nominal)
    every = similarity.omega(answers, chances, copiers, sources)
    return {
        "items_compared": every.compared,
        "matches": every.matches,
        "expected_matches": every.expected,
        "wrong_matches": similarity.omega(answers.hide(answers.right), chances, copiers, sources).matches,
        "expected_wrong_matches": similarity.omega(
            answers, chances * ~answers.key[answers.items], copiers, sources
        ).expected,
    }
