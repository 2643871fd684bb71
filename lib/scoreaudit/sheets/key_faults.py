"""What is wrong, or doubtful, in a test's keys."""

from collections.abc import Iterator

import numpy as np

from scoreaudit.sheets.forms import Forms
from scoreaudit.sheets.met import Scoring
from scoreaudit.sheets.records import Lists
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.answers import LETTERS, Answers
from scoreaudit.stats.arrays import Bools, Floats
from scoreaudit.stats.faults.wrong_keys import FEWEST_STUDENTS, key_fit
from scoreaudit.stats.irt.miskeys import suspect_keys

MOST_NAMED = 5


def key_faults(forms: Forms, counts: Floats) -> Iterator[tuple[int, str, str]]:
    """The form, kind and detail of each. counts: (forms, positions, options), as marked."""
    for number in np.flatnonzero(counts.sum(axis=2).max(axis=1) >= FEWEST_STUDENTS):
        items = forms.scored[forms.scored.form_number == number]
        key, n_options = np.zeros(counts.shape[1:], bool), np.ones(counts.shape[1])
        for position, letters, options in zip(items.position, items.key, items.options, strict=True):
            key[position - 1, list(map(LETTERS.index, letters))], n_options[position - 1] = True, options
        if (fit := key_fit(counts[number], key, n_options)) and (fit.is_wrong or fit.is_by_chance):
            share = f"{_on(forms.names[number])}{fit.share_right:.0%} of answers are right"
            cause = (
                f". The key seems to be shifted by {abs(fit.shift)} from about position {fit.start + 1}"
                if fit.shift
                else f"{', about as by chance' if fit.is_by_chance else ''}. The key may be another year's or form's"
            )
            yield int(number), "wrong_key" if fit.is_wrong else "right_by_chance", f"{share}{cause}. Check the key."


def doubtful_items(forms: Forms, answers: Answers) -> Iterator[tuple[str, str]]:
    """The kind and detail of each doubt about a single item."""
    if forms.knows_options and len(answers):
        suspects = suspect_keys(answers)
        for item, likely, keyed in zip(suspects.item, suspects.likely_share, suspects.key_share, strict=True):
            row = forms.items.iloc[item]
            shares = f"{likely:.0%} of strong students chose one other option, and {keyed:.0%} the key"
            yield "suspect_key", f"{_on(row.form)}position {row.position}: {shares}. Check the key."
    # Where forms share nearly all their items, one that they do not share may be misspelt.
    scored = forms.scored.assign(is_alone=~forms.scored.item_id.duplicated(keep=False))
    for form, own in scored.groupby("form") if 1 < len(forms.names) < len(scored) / 2 else ():
        if 0 < own.is_alone.sum() <= max(1, len(own) // 20) < len(own):
            names = ", ".join(f"'{item}'" for item in sorted(own.item_id[own.is_alone]))
            yield "item_on_one_form", f"{_on(str(form))}no other form has the item {names}. Check the spelling."


def faults_of_records(sheet: Sheet) -> Iterator[tuple[str, str, Bools | None]]:
    """The kind and detail of each fault of the key that rows per item show, and the students to leave out."""
    given, bank = Lists(sheet.students.met), sheet.forms.bank
    scoring = Scoring(given, bank)
    responses, points = scoring.marked()
    # A form that scrambles its options has a key of its own.
    is_plain = (bank.status == "scored") & ~bank.item_id.isin(sheet.forms.rows.dropna(subset="option_order").item_id)
    is_choice = np.append(is_plain, False)[scoring.items] & (responses >= 0) & (responses < len(LETTERS))
    is_given = given["points"].is_valid().to_numpy()
    if (both := is_choice & is_given).any():
        items = scoring.items[both]
        if len(others := items[scoring.is_accepted(items, responses[both]) != (points[both] > 0)]):
            worst = bank.item_id.iloc[others].value_counts().sort_index().sort_values(ascending=False, kind="stable")
            names = ", ".join(f"'{item}'" for item in worst.index[:MOST_NAMED])
            detail = f"{len(others):,} answers to {len(worst):,} items, such as {names}, have other points than the key"
            yield "points_differ", f"{detail} gives them. The points stand. Check the key.", None
    if sheet.forms.is_bank and (keyed := is_choice & ~is_given).any():
        cells = scoring.items[keyed] * len(LETTERS) + responses[keyed]
        counts = np.bincount(cells, minlength=len(bank) * len(LETTERS)).reshape(len(bank), -1)
        key = scoring.is_accepted(*np.indices(counts.shape).reshape(2, -1)).reshape(counts.shape)
        if (fit := key_fit(counts.astype(float), key, bank.options.to_numpy(float))) and fit.is_wrong:
            detail = f"{fit.share_right:.0%} of answers are right, and students agree on other options. Check the bank."
            yield "wrong_key", detail, np.bincount(given.student[keyed], minlength=len(sheet)) > 0


def _on(form: str) -> str:
    return f"form {form}, " if form else ""
