"""What honest rooms look like: the null hypothesis of the tampering and copying scores.

A room shifts its students' ability, by a heavy-tailed amount: good teaching. It makes some items and topics easier
or harder. And it shares misconceptions, so that classmates lean to the same wrong options. The size of all three is
estimated from the test's own rooms, by products over pairs of *different* classmates, so that no quirk of single
students can pass for a room effect.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.irt import BinaryModel
from scoreaudit.stats.irt_options import DistractorModel

CLASS_SIZE = 25
TAIL_DEGREES = 4  # of the t distribution of a room's shift
SHIFT_STEPS = np.linspace(-6, 3, 13)  # in posterior sds; mostly downward, where tampering puts the true shift
SMALLEST_SHIFT_SD, SMALLEST_ITEM_SD, SMALLEST_OPTION_SD = 0.1, 0.1, 0.05
MOST_TOPICS, MOST_ITEMS_FOR_TOPICS = 8, 400


class Abilities(NamedTuple):
    """Each student's ability before and after their answers are seen, ignoring their room."""

    prior_mean: Floats
    prior_sd: Floats
    mean: Floats
    sd: Floats


@dataclass(frozen=True)
class RoomEffects:
    shift_sd: float  # on the scale of ability
    item_variance: Floats  # (items,): of a room's effect on each item's logit, apart from topics
    topics: Floats  # (items, topics): loadings of the effects that items share
    option_variance: float  # of the factor by which a room favours a wrong option
    typical_size: float
    dilution: float  # from 0, where a room is one class, to 1, where a larger room is more classes

    def scale(self, room_bounds: Ints) -> Floats:
        """What each room's variances of item and option effects are multiplied by. Returns (rooms, 1)."""
        return _scale(np.diff(room_bounds), self.typical_size, self.dilution).astype(np.float32)[:, None]


class RoomShifts(NamedTuple):
    steps: Floats  # (rooms, nodes): evenly spaced shifts, less the room's best estimate
    weights: Floats  # (rooms, nodes): their posterior chances
    pull: Floats  # (students,): how far a student's ability follows the room's shift
    score: Floats  # (students,): for a further shift of this student alone
    information: Floats  # (students,)


class HonestRooms(NamedTuple):
    """The null, fitted to each room. A student's ability stands at two nodes: the posterior mean -+ its sd."""

    chances: Floats  # (2, students, places), float32: of the answer given; 1 where no option was chosen
    wrong_chances: Floats  # (students, places): of a wrong answer; 0 where no option was chosen
    sensitivity: Floats  # (students, places): of the logit of a right answer to the room's effect on the item
    per_ability: Floats  # (students, places): how much of the score for that effect a unit of ability explains
    item_information: Floats  # (rooms, items)
    item_excess: Floats  # (rooms, items): of right answers, as z-scores; -inf for an item that nobody answered
    shifts: RoomShifts
    mean: Floats  # (students,): ability, given the room
    sd: Floats  # (students,)
    easiness: Floats  # (rooms, items): the odds of a right answer for typical students in that room


class _Sums(NamedTuple):
    residual: Floats  # (students, places): the score for the room's effect on the item
    information: Floats  # (students, places)
    option_shares: Floats  # (students, places): of the chosen option among the wrong ones; 1 for a right answer
    item_score: Floats  # (rooms, items)
    item_information: Floats  # (rooms, items)
    chose: Floats  # (rooms, items, options): counts of wrong options
    expected: Floats  # (rooms, items, options): given who was wrong
    own_products: Floats  # (2, students): the single students' share of the two sums that estimate `option_variance`


def fit_room_effects(
    answers: Answers, room_bounds: Ints, abilities: Abilities, binary: BinaryModel, distractors: DistractorModel
) -> RoomEffects:
    shift_sd = _shift_sd(abilities, room_bounds)
    _, mean, sd = _room_shifts(abilities, room_bounds, shift_sd)
    sums = _sums(answers, room_bounds, mean, sd, binary, distractors)
    sizes = np.diff(room_bounds)
    typical_size = float(np.median(sizes))
    dilution = _dilution(sums, room_bounds, typical_size)
    scale = _scale(sizes, typical_size, dilution)
    item_variance, topics = _item_effects(answers, sums, scale, sizes)
    return RoomEffects(shift_sd, item_variance, topics, _option_variance(sums, scale, sizes), typical_size, dilution)


def fit_honest_rooms(
    answers: Answers,
    room_bounds: Ints,
    abilities: Abilities,
    binary: BinaryModel,
    distractors: DistractorModel,
    effects: RoomEffects,
) -> HonestRooms:
    """Give each room the effects that best explain its answers, so that only what they cannot explain is evidence."""
    shifts, mean, sd = _room_shifts(abilities, room_bounds, effects.shift_sd)
    sums = _sums(answers, room_bounds, mean, sd, binary, distractors)
    item_odds = np.exp(best_item_effects(sums.item_score, sums.item_information, effects, room_bounds))
    chances, wrong_chances, sensitivity = _chances(
        *_cells(answers, room_bounds, mean, sd, binary), item_odds, sums.option_shares, sums.chose, sums.expected,
        1 / (effects.option_variance * effects.scale(room_bounds)[:, 0]),
    )  # fmt: skip
    typical = binary.chances(np.array([-1.0, 0, 1])).mean(axis=0)
    easiness = typical / (1 - typical + 1e-9) * item_odds
    excess = np.where(sums.item_information > 0, sums.item_score / np.sqrt(sums.item_information + 1e-9), -np.inf)
    per_ability = sums.information * binary.slope.astype(np.float32)[answers.form_items][answers.form]
    return HonestRooms(
        chances, wrong_chances, sensitivity, per_ability, sums.item_information, excess, shifts, mean, sd, easiness
    )


def best_item_effects(score: Floats, information: Floats, effects: RoomEffects, room_bounds: Ints) -> Floats:
    """(information + prior precision)^-1 score, by Woodbury's identity. score: (rooms, items)."""
    score, information = score * effects.scale(room_bounds), information * effects.scale(room_bounds)
    kept = 1 / (1 + information * effects.item_variance)
    n_topics = effects.topics.shape[1]
    topic_pairs = (effects.topics[:, :, None] * effects.topics[:, None]).reshape(len(effects.topics), n_topics**2)
    topic_precision = ((information * kept) @ topic_pairs).reshape(len(kept), n_topics, n_topics) + np.eye(n_topics)
    by_topic = np.einsum("rtu,ru->rt", np.linalg.inv(topic_precision), (score * kept) @ effects.topics)
    return kept * (by_topic @ effects.topics.T + effects.item_variance * score)


def _ability_evidence(abilities: Abilities) -> tuple[Floats, Floats]:
    """Each student's score and information for a shift of their prior mean."""
    variance = abilities.prior_sd**2
    return (abilities.mean - abilities.prior_mean) / variance, np.clip(1 - abilities.sd**2 / variance, 0, 1) / variance


def _shift_sd(abilities: Abilities, room_bounds: Ints) -> float:
    score, information = _ability_evidence(abilities)
    between_classmates = [
        np.add.reduceat(values, room_bounds[:-1]) ** 2 - np.add.reduceat(values**2, room_bounds[:-1])
        for values in (score, information)
    ]
    variance = (between_classmates[0] / np.diff(room_bounds)).sum() / (
        (between_classmates[1] / np.diff(room_bounds)).sum() + 1e-9
    )
    return float(np.sqrt(np.clip(variance, SMALLEST_SHIFT_SD**2, None)))


def _room_shifts(abilities: Abilities, room_bounds: Ints, shift_sd: float) -> tuple[RoomShifts, Floats, Floats]:
    """Each room's shift, and its students' abilities given that shift, treating each likelihood as normal."""
    starts, room = room_bounds[:-1], np.repeat(np.arange(len(room_bounds) - 1), np.diff(room_bounds))
    score, information = _ability_evidence(abilities)
    # The prior so far held the room's shift too. Take that part of its variance out.
    taken_out = np.minimum(shift_sd**2, 0.6 * abilities.prior_sd**2)
    score, information = np.array([score, information]) / (1 - taken_out * information)
    variance = abilities.prior_sd**2 - taken_out
    room_score, room_information = np.add.reduceat(score, starts), np.add.reduceat(information, starts)
    spread = shift_sd**2 * (TAIL_DEGREES - 1)  # the t's squared scale times its degrees, a little wide
    shift = room_score / (room_information + 1e-9)
    for _ in range(8):
        precision = room_information + (TAIL_DEGREES + 1) / (spread + shift**2)
        shift = room_score / precision
    steps = SHIFT_STEPS / np.sqrt(precision)[:, None]
    nodes = shift[:, None] + steps
    log_weights = nodes * (room_score[:, None] - nodes * room_information[:, None] / 2)
    log_weights -= (TAIL_DEGREES + 1) / 2 * np.log1p(nodes**2 / spread)
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    pull = 1 - variance * information
    mean = abilities.prior_mean + variance * score + pull * shift[room]
    weights /= weights.sum(axis=1, keepdims=True)
    return (
        RoomShifts(steps, weights, pull, score - information * shift[room], information),
        mean,
        np.sqrt(variance * pull),
    )


def _scale(sizes: Ints, typical_size: float, dilution: float) -> Floats:
    return (np.maximum(sizes, min(CLASS_SIZE, typical_size)) / typical_size) ** -dilution


def _dilution(sums: _Sums, room_bounds: Ints, typical_size: float) -> float:
    """By weighted least squares on each room's products, and 0 unless the evidence is clear."""
    products, weights = (
        (by_room**2).sum(axis=1) - np.add.reduceat((by_cell**2).sum(axis=1), room_bounds[:-1])
        for by_cell, by_room in ((sums.residual, sums.item_score), (sums.information, sums.item_information))
    )
    common = max(products.sum() / (weights.sum() + 1), 0)
    noise = 2 * (((1 + common * sums.item_information) * sums.item_information) ** 2).sum(axis=1) + 1
    dilutions = np.linspace(0, 1, 5)
    expected = np.array([weights * _scale(np.diff(room_bounds), typical_size, each) for each in dilutions])
    explained = np.maximum(expected @ (products / noise), 0) ** 2 / (expected**2 @ (1 / noise) + 1e-9)
    return float(dilutions[np.argmax(explained - 6 * (dilutions > 0))])


def _item_effects(answers: Answers, sums: _Sums, scale: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """Split the covariance of rooms' item effects into the topics that stand above the noise, and the rest."""
    root = np.sqrt(scale, dtype=np.float32)[:, None]
    information = sums.information * np.repeat(root, sizes, axis=0), sums.item_information * root
    moments = []
    for by_cell, by_room in ((sums.residual, sums.item_score), information):
        products = (by_room.T @ by_room).astype(float)
        for students, items, _ in answers.by_form():
            own = by_cell[students, : len(items)]
            products[np.ix_(items, items)] -= own.T @ own
        moments.append(products)
    products, weights = moments[0], np.maximum(moments[1], 0) + 1
    common = max(np.trace(products) / np.trace(weights), SMALLEST_ITEM_SD**2)
    noise = sums.item_information + common * information[1] ** 2  # the variance of each room's item score
    # An item's own estimate counts for as much as its sampling error allows.
    trust = common**2 / (common**2 + 16 * ((noise**2).sum(axis=0) + 1) / np.diag(weights) ** 2)
    variance = np.maximum(common + trust * (np.diag(products / weights) - common), common / 2)
    topics = (
        _topics(products, weights, noise) if answers.n_items <= MOST_ITEMS_FOR_TOPICS else np.zeros((len(trust), 0))
    )
    return np.maximum(variance - (topics**2).sum(axis=1), variance / 3), topics


def _topics(products: Floats, weights: Floats, noise: Floats) -> Floats:
    """The components that stand out of the Marchenko-Pastur bulk, less what the noise adds to them (Paul 2007)."""
    scale, by_room = np.sqrt(noise.sum(axis=0) + 1), noise.sum(axis=1)
    items_per_room = len(products) * (by_room @ by_room + 1) / (by_room.sum() ** 2 + 1)
    correlations = products / scale / scale[:, None]
    np.fill_diagonal(correlations, 1)
    values, vectors = np.linalg.eigh(correlations)
    strong = np.flatnonzero(values > (1 + np.sqrt(items_per_room)) ** 2)[-MOST_TOPICS:]
    middle = values[strong] + 1 - items_per_room
    sizes = (middle + np.sqrt(middle**2 - 4 * values[strong])) / 2 - 1
    return vectors[:, strong] * np.sqrt(sizes) * (scale / np.sqrt(np.diag(weights)))[:, None]


def _option_variance(sums: _Sums, scale: Floats, sizes: Ints) -> float:
    """The squared gaps between counts and their expectations, over what unit variance in rooms' factors would add."""
    shares = sums.expected / np.maximum(sums.expected.sum(axis=2, keepdims=True), 1e-9)
    weights = (sums.expected**2 * (1 - 2 * shares + (shares**2).sum(axis=2, keepdims=True))).sum(axis=(1, 2))
    agreement = np.sum((sums.chose - sums.expected) ** 2, dtype=float) - sums.own_products[0].sum()
    weight = weights @ scale - sums.own_products[1] @ np.repeat(scale, sizes)
    return max(float(agreement / max(weight, 1)), SMALLEST_OPTION_SD**2)


def _cells(answers: Answers, room_bounds: Ints, mean: Floats, sd: Floats, binary: BinaryModel) -> tuple:
    """What both kernels start from. The odds are those of knowing each answer, at each node: (2, students, places)."""
    slope, intercept, guessing = (
        values.astype(np.float32)[answers.form_items] for values in (binary.slope, binary.intercept, binary.guessing)
    )
    odds = np.array([mean - sd, mean + sd], np.float32)[:, :, None] * slope[answers.form]
    odds += intercept[answers.form]
    np.exp(np.clip(odds, -12, 12, out=odds), out=odds)
    return answers.options, answers.right, answers.form, answers.form_items, room_bounds, odds, guessing


def _sums(
    answers: Answers, room_bounds: Ints, mean: Floats, sd: Floats, binary: BinaryModel, distractors: DistractorModel
) -> _Sums:
    levels = np.linspace(-3, 3, 25)
    shares = np.exp(levels[:, None, None] * distractors.slope + distractors.intercept) * distractors.wrong
    shares /= np.maximum(shares.sum(axis=2, keepdims=True), 1e-30)
    level = np.searchsorted((levels[1:] + levels[:-1]) / 2, mean)
    return _Sums(*_add_up(*_cells(answers, room_bounds, mean, sd, binary), shares.astype(np.float32), level))


@compiled
def _add_up(
    options: Ints,
    right: Ints,
    form: Ints,
    form_items: Ints,
    room_bounds: Ints,
    odds: Floats,
    guessing: Floats,
    shares: Floats,
    level: Ints,
) -> tuple:
    """shares: (levels of ability, items, options), of each wrong option among them; level: each student's."""
    n_rooms, (_, n_items, n_options), one = len(room_bounds) - 1, shares.shape, np.float32(1)
    residual, information = np.zeros(options.shape, np.float32), np.zeros(options.shape, np.float32)
    option_shares, own_products = np.ones(options.shape, np.float32), np.zeros((2, len(options)))
    item_score, item_information = np.zeros((n_rooms, n_items), np.float32), np.zeros((n_rooms, n_items), np.float32)
    chose = np.zeros((n_rooms, n_items, n_options), np.float32)
    expected = np.zeros((n_rooms, n_items, n_options), np.float32)
    for room in range(n_rooms):
        for student in range(room_bounds[room], room_bounds[room + 1]):
            for node in range(2):
                for place in range(options.shape[1]):
                    knows = odds[node, student, place] / (one + odds[node, student, place])
                    chance = knows + (one - knows) * guessing[form[student], place]
                    half = np.float32(0.5) * (options[student, place] >= 0) * knows / chance
                    residual[student, place] += half * (right[student, place] - chance)
                    information[student, place] += half * knows * (one - chance)
            for place in range(options.shape[1]):
                item, option = form_items[form[student], place], options[student, place]
                item_score[room, item] += residual[student, place]
                item_information[room, item] += information[student, place]
                if option >= 0 and not right[student, place]:
                    chose[room, item, option] += 1
                    squares = cubes = np.float32(0)
                    for other in range(n_options):
                        share = shares[level[student], item, other]
                        expected[room, item, other] += share
                        squares, cubes = squares + share**2, cubes + share**3
                    option_shares[student, place] = shares[level[student], item, option]
                    own_products[0, student] += 1 - 2 * option_shares[student, place] + squares
                    own_products[1, student] += squares - 2 * cubes + squares**2
    return residual, information, option_shares, item_score, item_information, chose, expected, own_products


@compiled
def _chances(
    options: Ints,
    right: Ints,
    form: Ints,
    form_items: Ints,
    room_bounds: Ints,
    odds: Floats,
    guessing: Floats,
    item_odds: Floats,
    option_shares: Floats,
    chose: Floats,
    expected: Floats,
    concentration: Floats,
) -> tuple[Floats, Floats, Floats]:
    """A wrong option's share is raised by how often the *other* students in the room chose it (a gamma-Poisson urn)."""
    chances, sensitivity, one = np.ones(odds.shape, np.float32), np.zeros(options.shape, np.float32), np.float32(1)
    wrong_chances = np.zeros(options.shape, np.float32)
    room_odds, share = np.ones(options.shape[1], np.float32), np.ones(options.shape[1], np.float32)
    for room in range(len(room_bounds) - 1):
        for student in range(room_bounds[room], room_bounds[room + 1]):
            for place in range(options.shape[1]):
                item, option = form_items[form[student], place], max(options[student, place], 0)
                own, room_odds[place] = option_shares[student, place], item_odds[room, item]
                others, others_expected = chose[room, item, option] - 1, expected[room, item, option] - own
                share[place] = min(
                    own * (concentration[room] + others) / (concentration[room] + max(others_expected, 0)), 1
                )
            for node in range(2):
                for place in range(options.shape[1]):
                    lacks = one / (one + odds[node, student, place] * room_odds[place])
                    wrong = lacks * (one - guessing[form[student], place])
                    chance = one - wrong if right[student, place] else wrong * share[place]
                    chances[node, student, place] = (
                        max(chance, np.float32(1e-3)) if options[student, place] >= 0 else one
                    )
                    sensitivity[student, place] += np.float32(0.5) * (one - lacks) / (one - wrong)
                    wrong_chances[student, place] += np.float32(0.5) * wrong * (options[student, place] >= 0)
    return chances, wrong_chances, sensitivity
