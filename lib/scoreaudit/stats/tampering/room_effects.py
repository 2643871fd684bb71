"""How much honest rooms differ: in ability, in the items and topics that they stress, and in their misconceptions.

Each size is estimated from products over pairs of *different* classmates, so that no quirk of single students can
pass for a room effect.
"""

from dataclasses import dataclass

import numpy as np

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.stats.irt import BinaryModel
from scoreaudit.stats.irt.options import DistractorModel
from scoreaudit.stats.tampering.room_shifts import Abilities, fit_shift_sd, room_shifts
from scoreaudit.stats.tampering.room_sums import RoomSums, room_sums

CLASS_SIZE = 25
SMALLEST_ITEM_SD, SMALLEST_OPTION_SD = 0.1, 0.05
# Stress on hard material looks like random fixes, so it is always a topic: its sd in logits, hardest less easiest item.
HARD_ITEM_STRESS = 0.3
MOST_TOPICS, MOST_ITEMS_FOR_TOPICS = 8, 400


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


def fit_room_effects(
    answers: Answers,
    room_bounds: Ints,
    abilities: Abilities,
    binary: BinaryModel,
    distractors: DistractorModel,
    items_alike: bool = False,
) -> RoomEffects:
    """items_alike: learn nothing about any one item or set of items, which rooms that cheat alike could teach."""
    shift_sd = fit_shift_sd(abilities, room_bounds)
    shifts = room_shifts(abilities, room_bounds, shift_sd)
    sums = room_sums(answers, room_bounds, shifts.mean, shifts.sd, binary, distractors)
    sizes = np.diff(room_bounds)
    typical_size = float(np.median(sizes))
    dilution = _dilution(sums, room_bounds, typical_size)
    scale = _scale(sizes, typical_size, dilution)
    item_variance, topics = _item_effects(answers, sums, scale, sizes, items_alike)
    hardness = np.argsort(np.argsort(-typical_chances(binary), kind="stable")) / answers.n_items - 0.5
    topics = np.column_stack([topics, HARD_ITEM_STRESS * hardness])
    return RoomEffects(shift_sd, item_variance, topics, _option_variance(sums, scale, sizes), typical_size, dilution)


class ItemEffects:
    """The normal posterior of rooms' effects on items, by Woodbury's identity. information: (rooms, items)."""

    def __init__(self, information: Floats, effects: RoomEffects, room_bounds: Ints, more_variance: float = 0) -> None:
        self.topics, self.scale = effects.topics, effects.scale(room_bounds)
        self.variance = effects.item_variance * self.scale + more_variance
        self.kept = 1 / (1 + information * self.variance)
        n_items, n_topics = self.topics.shape
        pairs = (self.topics[:, :, None] * self.topics[:, None]).reshape(n_items, n_topics**2)
        shape = len(information), n_topics, n_topics
        self.topic_precision = ((information * self.kept * self.scale) @ pairs).reshape(shape) + np.eye(n_topics)
        self.topic_covariance = np.linalg.inv(self.topic_precision)

    def best(self, score: Floats) -> Floats:
        """(information + prior precision)^-1 score. Both are (rooms, items)."""
        by_topic = np.einsum("rtu,ru->rt", self.topic_covariance, (score * self.kept * self.scale) @ self.topics)
        return self.kept * (by_topic @ self.topics.T + self.variance * score)

    def gain(self, score: Floats) -> Floats:
        """What the log likelihood gains by the best effects, less what they cost. Returns (rooms,)."""
        return (score * self.best(score)).sum(axis=1) / 2

    def log_marginal(self, score: Floats) -> Floats:
        """The log likelihood with the effects integrated out, over that with none. Returns (rooms,)."""
        return self.gain(score) + (np.log(self.kept).sum(axis=1) - np.linalg.slogdet(self.topic_precision)[1]) / 2


def typical_chances(binary: BinaryModel) -> Floats:
    return binary.chances(np.array([-1.0, 0, 1])).mean(axis=0)


def _scale(sizes: Ints, typical_size: float, dilution: float) -> Floats:
    return (np.maximum(sizes, min(CLASS_SIZE, typical_size)) / typical_size) ** -dilution


def _dilution(sums: RoomSums, room_bounds: Ints, typical_size: float) -> float:
    """By weighted least squares on each room's products, and 0 unless the evidence is clear."""
    products, weights = (
        (by_room**2).sum(axis=1) - np.add.reduceat((by_cell**2).sum(axis=1), room_bounds[:-1])
        for by_cell, by_room in ((sums.residual, sums.item_score), (sums.information, sums.item_information))
    )
    common = max(float(products.sum() / (weights.sum() + 1)), 0)
    noise = 2 * (((1 + common * sums.item_information) * sums.item_information) ** 2).sum(axis=1) + 1
    dilutions = np.linspace(0, 1, 5)
    expected = np.array([weights * _scale(np.diff(room_bounds), typical_size, each) for each in dilutions])
    explained = np.maximum(expected @ (products / noise), 0) ** 2 / (expected**2 @ (1 / noise) + 1e-9)
    return float(dilutions[np.argmax(explained - 6 * (dilutions > 0))])


def _item_effects(
    answers: Answers, sums: RoomSums, scale: Floats, sizes: Ints, items_alike: bool
) -> tuple[Floats, Floats]:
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
    if items_alike:
        return np.full(answers.n_items, common), np.zeros((answers.n_items, 0))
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


def _option_variance(sums: RoomSums, scale: Floats, sizes: Ints) -> float:
    """The squared gaps between counts and their expectations, over what unit variance in rooms' factors would add."""
    shares = sums.expected / np.maximum(sums.expected.sum(axis=2, keepdims=True), 1e-9)
    weights = (sums.expected**2 * (1 - 2 * shares + (shares**2).sum(axis=2, keepdims=True))).sum(axis=(1, 2))
    agreement = np.sum((sums.chose - sums.expected) ** 2, dtype=float) - sums.own_products[0].sum()
    weight = weights @ scale - sums.own_products[1] @ np.repeat(scale, sizes)
    return max(float(agreement / max(weight, 1)), SMALLEST_OPTION_SD**2)
