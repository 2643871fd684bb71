"""Answers drawn from known item response models, and the reference data as Answers."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from scoreaudit.stats.answers import BLANK, NOT_PRESENTED, SEVERAL_MARKS, Answers


@dataclass
class Drawn:
    answers: Answers
    ability: np.ndarray
    slope: np.ndarray
    intercept: np.ndarray
    guessing: np.ndarray
    chances: np.ndarray  # (students, places, options)


def draw(seed, students, places=44, options=4, forms=1, items=None, untidy=False):
    """3PL items with distractors that lean on ability. `untidy` adds mixed option counts, second keys and gaps."""
    rng, items = np.random.default_rng(seed), items or places
    counts = rng.integers(2, options + 1, items) if untidy else np.full(items, options)
    first_key = rng.integers(0, counts)
    key = np.arange(options) == first_key[:, None]
    if untidy:
        twice = np.flatnonzero(counts > 2)[::5]
        key[twice, (first_key[twice] + 1) % counts[twice]] = True
    slope, intercept, guessing = rng.lognormal(0.2, 0.3, items), rng.normal(0, 1, items), rng.uniform(0.1, 0.3, items)
    lean, appeal = rng.normal(0, 0.3, (items, options)), rng.normal(0, 0.6, (items, options))
    appeal[key | (np.arange(options) >= counts[:, None])] = -np.inf
    form_items = np.array([rng.permutation(items)[:places] if forms > 1 else np.arange(places) for _ in range(forms)])
    form, ability = rng.integers(0, forms, students), rng.normal(size=(students, 1))

    item = form_items[form]
    right = (guessing[item] + (1 - guessing[item]) * expit(slope[item] * ability + intercept[item]))[:, :, None]
    wrong = softmax(lean[item] * ability[:, :, None] + appeal[item], axis=2)
    chances = right * (key / key.sum(axis=1, keepdims=True))[item] + (1 - right) * wrong
    chosen = (rng.random((students, places, 1)) > chances.cumsum(axis=2)).sum(axis=2).astype(np.int8)
    lengths = np.full(forms, places)
    if untidy:
        gaps = rng.random(chosen.shape) < 0.05
        chosen[gaps] = rng.choice([BLANK, SEVERAL_MARKS, NOT_PRESENTED], gaps.sum())
        lengths[-1] -= 2
        form_items[-1, -2:], chosen[form == forms - 1, -2:] = 0, NOT_PRESENTED
    answers = Answers(chosen, form.astype(np.int32), form_items.astype(np.int32), lengths, key, counts)
    return Drawn(answers, ability[:, 0], slope, intercept, guessing, chances)


def with_copier(answers, copier, source, places):
    options = answers.options.copy()
    options[copier, places] = options[source, places]
    return replace(answers, options=options)


def pairs_in_rooms(students, room_size):
    """Every ordered pair within consecutive rooms, by copier."""
    copier, source = np.nonzero(~np.eye(room_size, dtype=bool))
    starts = np.arange(0, students - room_size + 1, room_size)[:, None]
    return (starts + copier).ravel(), (starts + source).ravel()


def by_item(answers, student):
    """{item: (place, option)} for the items that the student gave one option to."""
    cells = zip(answers.items[student], answers.options[student], strict=True)
    return {item: (place, option) for place, (item, option) in enumerate(cells) if option >= 0}


def reference(shared, name):
    return pd.read_csv(shared / "reference" / f"{name}.csv", float_precision="round_trip")


def sat12(shared, without=()):
    options = reference(shared, "sat12_responses").set_index("person").drop(columns=list(without))
    key = reference(shared, "sat12_key").set_index("item").key[options.columns]
    return Answers.from_options(options.fillna(0).to_numpy(int) - 1, key.to_numpy() - 1)


def reference_pairs(shared, prefix, table):
    """The people and items of one of the reference's pair files: (answers, the file, copiers, sources)."""
    items, people = reference(shared, f"{prefix}_nrm_items"), reference(shared, f"{prefix}_nrm_theta").person
    options = reference(shared, "sim_final" if prefix == "sim" else "sat12_responses").set_index("person")
    answers = Answers.from_options(
        options.loc[people, items.item].fillna(0).to_numpy(int) - 1, items.key.to_numpy() - 1
    )
    pairs, rows = reference(shared, f"{prefix}_{table}"), pd.Index(people)
    return answers, pairs, rows.get_indexer(pairs.copier), rows.get_indexer(pairs.source)
