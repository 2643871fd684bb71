"""Write responses in the default layout again as vendors do. Each writer returns the file and its layout's settings."""

import tomllib

import pandas as pd
import pyreadstat
from tests.ingest.loading import LAYOUTS

TEST = ["year", "grade", "subject"]
COLUMNS = [*TEST, "school_id", "classroom_id", "student_id", "scale_score", "answers"]


def shipped(name):
    return tomllib.loads((LAYOUTS / f"{name}.toml").read_text())["input"]


def delimited(suffix="csv", settings=None, **options):
    def writer(rows, keys, path):
        rows.to_csv(path := path.with_suffix(f".{suffix}"), index=False, **options)
        return path, settings or {}

    return writer


def recoded(name, recode):
    """recode(mark, key, position) gives the vendor's mark."""
    separator = shipped(name)["coding"].get("separator", "")

    def writer(rows, keys, path):
        strings = [
            separator.join(map(recode, answers, key, range(len(key)))) if isinstance(answers, str) else None
            for answers, key in zip(rows.answers, rows.merge(keys, on=TEST, how="left").key, strict=True)
        ]
        return delimited(settings=shipped(name))(rows.assign(answers=strings), keys, path)

    return writer


def fixed_width(rows, keys, path):
    text = rows.astype(object).where(rows.notna(), "").astype(str)
    lines = (
        text.year + text.grade.str.zfill(2) + text.subject.str.ljust(8) + "Muñoz, José".ljust(20)
        + text.school_id.str.ljust(8) + text.classroom_id.str.ljust(8) + text.student_id.str.rjust(12)
        + text.scale_score.str.rjust(8) + text.answers.str.replace(".", " ").str.rstrip()
    )  # fmt: skip
    path.with_suffix(".dat").write_text("\n".join(lines) + "\n", encoding="latin-1")
    return path.with_suffix(".dat"), shipped("fixed_width")


def _cells(rows):
    marks = [dict(enumerate(answers)) if isinstance(answers, str) else {} for answers in rows.answers]
    cells = pd.DataFrame(marks, rows.index)
    return cells.replace(".", "")


def column_per_item(rows, keys, path):
    cells = _cells(rows).rename(columns=lambda place: f"Q{place + 1}")
    wide = rows.drop(columns="answers").join(cells[sorted(cells)])  # Q1, Q10, Q11...
    return delimited(settings=shipped("column_per_item"))(wide, keys, path)


def row_per_item(rows, keys, path):
    cells = _cells(rows).stack().dropna().rename("response").rename_axis([None, "position"]).reset_index("position")
    long = rows.drop(columns="answers").join(cells.assign(position=cells.position + 1))
    return delimited(settings=shipped("row_per_item"))(long.astype({"position": "Int64"}), keys, path)


def several_subjects(rows, keys, path):
    named = rows.rename(columns={"scale_score": "score", "classroom_id": "room"})
    wide = named.set_index(["year", "grade", "school_id", "student_id", "subject"]).unstack()
    wide.columns = [f"{subject}_{name}" for name, subject in wide.columns]
    return delimited(settings=shipped("several_subjects"))(wide.reset_index(), keys, path)


def saved(suffix, save):
    def writer(rows, keys, path):
        save(rows, path := path.with_suffix(f".{suffix}"))
        return path, {}

    return writer


def _marks(ours, theirs):
    table = dict(zip(ours, theirs, strict=True))
    return lambda mark, key, position: table.get(mark, mark)


_DIGITS = _marks("ABCD.-", "123409")
TEXT_FORMATS = {
    "comma": delimited(),
    "semicolon": delimited(sep=";", decimal=",", lineterminator="\r\n", encoding="utf-8-sig"),
    "tab": delimited("tsv", sep="\t"),
    "pipe": delimited("txt", sep="|"),
    "quoted": delimited(quoting=1),
    "gzip": delimited("csv.gz"),
    "fixed_width": fixed_width,
    "column_per_item": column_per_item,
    "row_per_item": row_per_item,
    "several_subjects": several_subjects,
}
OTHER_FORMATS = {
    "utf_16": delimited("txt", {"encoding": "utf-16"}, sep="\t", encoding="utf-16"),
    "parquet": saved("parquet", pd.DataFrame.to_parquet),
    "xlsx": saved("xlsx", lambda rows, path: rows.to_excel(path, index=False, startrow=2, engine="openpyxl")),
    "sas": saved("xpt", lambda rows, path: pyreadstat.write_xport(rows, path)),
    "spss": saved("sav", lambda rows, path: pyreadstat.write_sav(rows, path)),
    "stata": saved("dta", lambda rows, path: rows.to_stata(path, write_index=False)),
}
CODINGS = {
    "digits": recoded("digits", _DIGITS),
    "alternating": recoded(
        "alternating_letters", lambda *item: _marks("ABCD.*", "FGHJ*#" if item[2] % 2 else "ABCD*#")(*item)
    ),
    "plus": recoded("plus_for_right", lambda mark, key, position: "+" if mark == key else mark),
    "chicago": recoded(
        "letter_right_digit_wrong", lambda *item: item[0] if item[0] in (item[1], "-") else _DIGITS(*item)
    ),
    "two_characters": recoded("two_characters", _marks("ABCD.*-", ["01", "02", "03", "04", "  ", "**", "NP"])),
    "separator": recoded("separated_items", _marks(".*-", ["", "MULT", "NP"])),
}
right_or_wrong = recoded("right_or_wrong", lambda mark, key, position: mark if mark in ".*-" else "01"[mark == key])
