"""The findings as spreadsheets. Each column is named here, so a new column of a table cannot slip out."""

from pathlib import Path

import pandas as pd

from scoreaudit.report.names import room_path
from scoreaudit.report.sensitivity import low_note, low_tests
from scoreaudit.report.site import Site
from scoreaudit.report.source import ROOM_KEY, RoomId, Row
from scoreaudit.report.spreadsheets import write_csv, write_workbook
from scoreaudit.report.words import spans

_PLACE = ["year", "grade", "subject", "district_id", "school_id", "classroom_id"]
_JUDGEMENT = ["p_value", "q_value", "run_id"]
_ROOM = [*_PLACE, "teacher_id", "n_students", "status", "reason", "tamper_score", *_JUDGEMENT]
_WEIGHT = ["strength", "teaching_could_explain", "sensitivity", "note"]
ROOM_COLUMNS = [*_ROOM, *_WEIGHT]
FLAGGED_COLUMNS = [
    *_ROOM,
    "pattern",
    "n_suspect_students",
    "points_gained",
    "page",
    "suspect_positions",
    "shared_pattern",
    *_WEIGHT,
]
PAIR_COLUMNS = [
    *(*_PLACE, "student", "other_student", "other_classroom_id", "likelier_copier", "items_compared"),
    *("matches", "expected_matches", "wrong_matches", "expected_wrong_matches", "pair_score", *_JUDGEMENT, "page"),
]
GROUP_COLUMNS = [
    *("kind", "district_id", "school_id", "teacher_id", "first_year", "last_year", "reason"),
    *("n_analysed", "n_flagged", "n_unusual", "expected_unusual", *_JUDGEMENT),
]
SESSION_COLUMNS = [
    *_PLACE,
    "session_id",
    "proctor",
    "n_students",
    "status",
    "reason",
    "tamper_score",
    *_JUDGEMENT,
    "sensitivity",
]
FLAGGED_SESSION_COLUMNS = [*SESSION_COLUMNS, "strength", "pattern", "n_suspect_students", "points_gained", "page"]
PROCTOR_COLUMNS = [name.replace("teacher_id", "proctor") for name in GROUP_COLUMNS[1:]]
FACT_COLUMNS = [
    *(*_PLACE, "session_id", "proctor", "kind", "detail", "n_students", "n_answers", "points_gained"),
    *("started_at", "ended_at", "run_id"),
]
LEAKED_COLUMNS = [*_PLACE, "student", "n_compromised", "compromised_right", "expected_right", *_JUDGEMENT]
NOTES = [
    "A flag is a reason to look, not a finding of guilt.",
    "Confidential. Students appear under pseudonyms.",
    "p_value is the chance of evidence so strong where nobody cheats.",
    "A p_value under 1 in the number compared is extrapolated. It ranks findings, and is not to be quoted as odds.",
    "q_value is the share of false flags to expect among findings at least so strong.",
    "Rooms of one test with the same shared_pattern did too well on the same items.",
    "sensitivity is the share of standard cheating that the test would flag.",
    "A room that is not listed was either not flagged or not analysed: all_rooms.csv says which.",
]
SESSION_NOTES = ["Proctors appear under pseudonyms too.", "all_sessions.csv has every session's status."]


def write_exports(site: Site, folder: Path) -> None:
    findings = site.contents.rows("classroom_findings")
    rooms = site.contents.tables["classroom_findings"].assign(note=[low_note(low_tests([row])) for row in findings])
    notes = [*NOTES, *filter(None, [low_note(low_tests(findings + site.contents.rows("session_findings")))])]
    sheets = {
        "findings": ("Rooms", _flagged_rooms(site)),
        "pairs": ("Pairs", _pairs(site)),
        "groups": ("Schools, teachers, districts", _groups(site)),
        "leaked_items": ("Leaked items", _leaked(site)),
    }
    if sessions := site.contents.rows("session_findings"):
        write_csv(_with_proctors(site, sessions, SESSION_COLUMNS), folder / "all_sessions.csv")
        flagged: list[Row] = [row | {"page": site.session_link(row)} for row in site.contents.sessions.values()]
        flagged.sort(key=lambda row: row["p_value"])
        proctors = site.contents.rows("proctor_findings", status="flagged")
        sheets["sessions"] = "Sessions", _with_proctors(site, flagged, FLAGGED_SESSION_COLUMNS)
        sheets["proctors"] = "Proctors", _with_proctors(site, proctors, PROCTOR_COLUMNS)
        notes += SESSION_NOTES
    if facts := site.contents.rows("clock_facts"):
        facts = [
            row
            | {
                "district_id": (site.contents.row("classroom_findings", **RoomId.of(row)._asdict()) or {}).get(
                    "district_id"
                )
            }
            for row in facts
        ]
        sheets["clock_facts"] = "Clock facts", _with_proctors(site, facts, FACT_COLUMNS)
        notes.append("A clock fact is not a flag, and adds to no score.")
    for name, (_, rows) in sheets.items():
        write_csv(rows, folder / f"{name}.csv")
    write_csv(rooms[ROOM_COLUMNS], folder / "all_rooms.csv")
    write_workbook(dict(sheets.values()) | {"Notes": pd.DataFrame({"Notes": notes})}, folder / "findings.xlsx")


def _with_proctors(site: Site, rows: list[Row], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame([row | {"proctor": site.proctor(row)} for row in rows], columns=columns)


def _flagged_rooms(site: Site) -> pd.DataFrame:
    rows = [
        row
        | {"page": room_path(RoomId.of(row)), "suspect_positions": _positions(row), "note": low_note(low_tests([row]))}
        for row in site.contents.rows("classroom_findings", status="flagged")
    ]
    return pd.DataFrame(rows, columns=FLAGGED_COLUMNS).sort_values(["p_value", *ROOM_KEY])


def _positions(finding: Row) -> str:
    by_form = sorted(dict(finding["suspect_positions"] or {}).items())
    return "; ".join(f"form {form}: " * bool(form) + spans(positions) for form, positions in by_form if len(positions))


def _pairs(site: Site) -> pd.DataFrame:
    rows = [
        pair
        | {
            "district_id": site.contents.finding(RoomId.of(pair))["district_id"],
            "student": cluster.labels[pair["rows"][0]],
            "other_student": cluster.labels[pair["rows"][1]],
            "other_classroom_id": pair["source_classroom_id"],
            "likelier_copier": cluster.labels[pair["rows"][0]] if pair["direction"] == "as_named" else "unclear",
            "page": cluster.path,
        }
        for cluster in site.clusters
        for pair in cluster.pairs
    ]
    return pd.DataFrame(rows, columns=PAIR_COLUMNS).sort_values(["p_value", "student", "other_student"])


def _groups(site: Site) -> pd.DataFrame:
    rows = [
        row | {"kind": kind}
        for kind in ("district", "school", "teacher")
        for row in site.contents.rows(f"{kind}_findings", status="flagged")
    ]
    return pd.DataFrame(rows, columns=GROUP_COLUMNS)


def _leaked(site: Site) -> pd.DataFrame:
    rows = [
        row
        | {
            "district_id": site.contents.finding(RoomId.of(row))["district_id"],
            "student": site.pseudonyms(row["student_id"]),
        }
        for row in site.contents.rows("preknowledge")
    ]
    return pd.DataFrame(rows, columns=LEAKED_COLUMNS).sort_values(["p_value", "student"])
