"""The paper's item model: a multinomial logit for every item, all fitted together (Jacob & Levitt 2003, eq. 1)."""

from dataclasses import dataclass

import numpy as np

from scoreaudit.stats.answers import NOT_PRESENTED, Answers
from scoreaudit.stats.arrays import Bools, Floats, Ints, chunks

RIDGE = 1e-4  # keeps the coefficients of a rare category finite
NEVER_CHOSEN = -30.0
LARGEST_LOGIT = 60.0  # its exponential, summed, fits in float32
CLOSE_ENOUGH = 0.01  # twice the log-likelihood that a further Newton step would gain
MOST_ITERATIONS = 60
PILOT_STUDENTS = 4_000
CHUNK = 1_024  # students whose chances stay in the processor's cache


@dataclass(frozen=True)
class ItemLogit:
    coefficients: Floats  # (items, options + 1, predictors); the last category is a blank or several marks
    log_likelihood: float
    iterations: int
    converged: bool

    def chances(self, items: Ints, predictors: Floats) -> Floats:
        """predictors: (students, predictors). Returns (options + 1, items, students)."""
        return _chances(_by_category(self.coefficients[items]), predictors.T.astype(np.float32))[0]


@dataclass(frozen=True)
class _Form:
    items: Ints
    predictors: Floats  # (predictors, students), float32
    categories: Ints  # (items, students); -1 where not presented


def categories(options: Ints, n_options: int) -> Ints:
    """The option, `n_options` for a blank or several marks, or -1 where the item was not presented."""
    return np.where(options >= 0, options, np.where(options == NOT_PRESENTED, np.int8(-1), np.int8(n_options)))


def fit_item_logit(answers: Answers, predictors: Floats) -> ItemLogit:
    """predictors: (students, predictors), the first being the constant 1."""
    forms = _forms(answers, predictors)
    observed = _observed_sums(forms, answers)
    counts = observed[:, :, 0]
    most = np.maximum(counts.max(axis=1, keepdims=True), 1)
    start: Floats = np.zeros(observed.shape)
    start[:, :, 0] = np.where(counts > 0, np.log(np.maximum(counts, 1) / most), NEVER_CHOSEN)
    # The commonest category is the base, and one that nobody chose stays at no chance.
    is_base = np.arange(counts.shape[1]) == counts.argmax(axis=1, keepdims=True)
    start[is_base, 0] = 0
    is_free = (counts > 0) & ~is_base
    if (stride := len(answers) // (PILOT_STUDENTS * len(forms))) >= 3:
        # Most of the way is covered on a sample, with a ridge firm enough for what the sample lacks.
        pilot = _forms(answers.take(slice(None, None, stride)), predictors[::stride])
        start = _newton(pilot, _observed_sums(pilot, answers), start, is_free, ridge=1.0, tolerance=20.0).coefficients
    return _newton(forms, observed, start, is_free, RIDGE, CLOSE_ENOUGH)


def _forms(answers: Answers, predictors: Floats) -> list[_Form]:
    return [
        _Form(
            items, predictors[students].T.astype(np.float32, order="C"), categories(options, answers.n_options).T.copy()
        )
        for students, items, options in answers.by_form()
    ]


def _observed_sums(forms: list[_Form], answers: Answers) -> Floats:
    """Each predictor summed over those who chose each category. Returns (items, categories, predictors)."""
    sums = np.zeros((answers.n_items, answers.n_options + 1, len(forms[0].predictors)))
    each_category = np.arange(answers.n_options + 1, dtype=np.int8)[:, None, None]
    for form in forms:
        for rows in chunks(form.predictors.shape[1], CHUNK):
            chose = (form.categories[:, rows] == each_category).astype(np.float32)
            sums[form.items] += (chose @ form.predictors[:, rows].T).transpose(1, 0, 2)
    return sums


def _newton(
    forms: list[_Form], observed: Floats, start: Floats, is_free: Bools, ridge: float, tolerance: float
) -> ItemLogit:
    """Newton's method on every item at once; an item drops out when it converges, and halves a step that overshoots."""
    coefficients, step = start.copy(), np.zeros(start.shape)
    best = np.full(len(start), -np.inf)
    rounding_error = 1e-3 + 1e-6 * observed[:, :, 0].sum(axis=1)
    is_active, iterations = is_free.sum(axis=1) > 0, 0
    while is_active.any() and iterations < MOST_ITERATIONS:
        iterations += 1
        log_totals, expected, pair_sums = _expected_sums(forms, coefficients, is_active)
        pull = ridge * (coefficients - start)
        objective = ((observed - pull / 2) * coefficients + pull / 2 * start).sum(axis=(1, 2)) - log_totals
        overshot = is_active & (objective < best - rounding_error)
        step[overshot] /= 2
        coefficients[overshot] -= step[overshot]
        moving = np.flatnonzero(is_active & ~overshot)
        gradient = ((observed - expected - pull) * is_free[:, :, None])[moving]
        step[moving] = _solve(pair_sums[moving], gradient, is_free[moving], ridge)
        is_active[moving] = (gradient * step[moving]).sum(axis=(1, 2)) > tolerance
        step[moving] /= np.maximum(np.abs(step[moving]).max(axis=(1, 2), keepdims=True) / 4, 1)
        coefficients[moving] += step[moving]
        best[moving] = objective[moving]
    return ItemLogit(coefficients, float(best[np.isfinite(best)].sum()), iterations, not is_active.any())


def _expected_sums(forms: list[_Form], coefficients: Floats, is_active: Bools) -> tuple[Floats, Floats, Floats]:
    """Sums over students, per item: of the log normaliser; of p_k x; and of p_k p_l x x' for k < l, as a triangle."""
    n_items, n_categories, n_predictors = coefficients.shape
    first, second = np.triu_indices(n_predictors)
    category_pairs = list(zip(*np.triu_indices(n_categories, 1), strict=True))
    log_totals, expected = np.zeros(n_items), np.zeros((n_categories, n_items, n_predictors))
    pair_sums = np.zeros((len(category_pairs), n_items, len(first)))
    for form in forms:
        places = np.flatnonzero(is_active[form.items])
        items = form.items[places]
        weights = _by_category(coefficients[items])
        for rows in chunks(form.predictors.shape[1] if len(places) else 0, CHUNK):
            predictors, presented = form.predictors[:, rows], form.categories[places, rows] >= 0
            chances, totals = _chances(weights, predictors)
            if not presented.all():
                chances *= presented
                totals[~presented] = 1
            log_totals[items] += np.log(totals, out=totals).sum(axis=1)
            expected[:, items] += _row_products(chances, predictors)
            products = np.empty((len(category_pairs), *totals.shape), np.float32)
            for product, (one, other) in zip(products, category_pairs, strict=True):
                np.multiply(chances[one], chances[other], out=product)
            pair_sums[:, items] += _row_products(products, predictors[first] * predictors[second])
    return log_totals, expected.transpose(1, 0, 2), pair_sums.transpose(1, 0, 2)


def _solve(pair_sums: Floats, gradient: Floats, is_free: Bools, ridge: float) -> Floats:
    """The Newton step. Building p_k(1 - p_k) from the pairs' products keeps it exact where p_k is nearly 1."""
    n_items, n_categories, n_predictors = gradient.shape
    first, second = np.triu_indices(n_predictors)
    blocks = np.empty((*pair_sums.shape[:2], n_predictors, n_predictors))
    blocks[:, :, first, second] = blocks[:, :, second, first] = pair_sums
    information = np.zeros((n_items, n_categories, n_predictors, n_categories, n_predictors))
    for pair, (one, other) in enumerate(zip(*np.triu_indices(n_categories, 1), strict=True)):
        between = blocks[:, pair] * (is_free[:, one] & is_free[:, other])[:, None, None]
        information[:, one, :, other] = information[:, other, :, one] = -between
        information[:, one, :, one] += blocks[:, pair]
        information[:, other, :, other] += blocks[:, pair]
    size = n_categories * n_predictors
    matrices = information.reshape(n_items, size, size)
    # Inflating the diagonal past float32's rounding keeps collinear predictors solvable.
    matrices[:, range(size), range(size)] = matrices[:, range(size), range(size)] * (1 + 2e-6) + ridge
    return np.linalg.solve(matrices, gradient.reshape(n_items, size, 1)).reshape(gradient.shape)


def _by_category(coefficients: Floats) -> Floats:
    return coefficients.transpose(1, 0, 2).astype(np.float32, order="C")


def _chances(weights: Floats, predictors: Floats) -> tuple[Floats, Floats]:
    """weights: (categories, items, predictors). Returns chances (categories, items, students) and their normaliser."""
    odds = _row_products(weights, predictors.T)
    np.exp(np.clip(odds, NEVER_CHOSEN, LARGEST_LOGIT, out=odds), out=odds)
    totals = odds.sum(axis=0)
    odds *= 1 / totals
    return odds, totals


def _row_products(stacked: Floats, rows: Floats) -> Floats:
    """stacked @ rows.T as one matrix product."""
    return (stacked.reshape(-1, stacked.shape[2]) @ rows.T).reshape(*stacked.shape[:2], len(rows))
