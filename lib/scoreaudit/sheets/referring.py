"""Give a district's sheet the state's forms, so that its items and options are numbered as the models have them."""

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreaudit.sheets.forms import Forms
from scoreaudit.sheets.reference import ITEM_FACTS, Reference, form_fingerprints
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.answers import LETTERS, NOT_PRESENTED
from scoreaudit.warehouse.schema import TEST, TEXT, records
from scoreaudit.warehouse.tables.inputs import ITEMS


def described_forms(sheet: Sheet) -> dict[str, list[dict[str, object]]]:
    """What a reference says of the state's forms."""
    answers, scored = sheet.answers, sheet.forms.scored
    takers = np.zeros(answers.n_items)
    for _, items, options in answers.by_form():
        takers[items] += (options != NOT_PRESENTED).sum(axis=0)
    is_met = pd.Series(takers[scored["item"]] > 0).groupby(scored.form.to_numpy()).all()
    return {
        "forms": [
            {"form": form, "fingerprint": fingerprint, "is_fitted": bool(is_met[form])}
            for form, fingerprint in form_fingerprints(sheet.forms.rows).items()
        ],
        "items": records(scored[ITEM_FACTS]),
    }


def referred_forms(sheet: Sheet, reference: Reference) -> Forms:
    why_not = reference.disagreement(sheet.forms.rows) or _beyond_the_models(sheet, reference)
    noted = Reference(reference.row.append_column("unsuited", pa.array([why_not], TEXT)))
    return Forms(sheet.forms.rows if why_not else _with_every_form(sheet, reference), noted)


def _beyond_the_models(sheet: Sheet, reference: Reference) -> str | None:
    held = set(sheet.students.form[sheet.answered])
    if unfitted := [form["form"] for form in reference["forms"] if form["form"] in held and not form["is_fitted"]]:
        return f"was made without answers to some items of form '{unfitted[0]}'"
    if sheet.letters.max(initial=0) >= max(item["options"] for item in reference["items"]):
        return "knows fewer options than were marked here; give `options` in the key to set such sheets aside"
    return None


def _with_every_form(sheet: Sheet, reference: Reference) -> pd.DataFrame:
    """Nobody here holds the forms that are added, so any key will do for an item that only they have."""
    forms = sheet.forms
    any_key = {"key": "A" if forms.knows_options else "1", "status": "scored"}
    unscrambled = {
        item["item_id"]: {"compromised": item["compromised"]}
        | ({"key": "".join(LETTERS[option] for option in np.flatnonzero(key))} if forms.knows_options else {})
        for item, key in zip(records(forms.items), sheet.answers.key, strict=True)
    }
    rows = {(row["form"], row["position"]): row for row in records(forms.rows)}
    for item in reference["items"]:
        place = item["form"], item["position"]
        rows[place] = rows.get(place, any_key | unscrambled.get(item["item_id"], {})) | item
    in_order = pa.Table.from_pylist([rows[place] for place in sorted(rows)], ITEMS.arrow_schema)
    return in_order.drop_columns(TEST).to_pandas()
