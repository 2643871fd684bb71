"""Findings for schools, districts and teachers, from the rows of `classroom_findings` of every test on file.

Proctors get theirs in the same way, from `session_findings`.
"""

import numpy as np
import pandas as pd

from scoreaudit.detectors.base import Frames
from scoreaudit.settings import Settings
from scoreaudit.stats.arrays import Ints
from scoreaudit.stats.calibration import q_values
from scoreaudit.stats.groups.evidence import FEWEST_ROOMS, combine_rooms, evidence_weights, repeated, room_terms
from scoreaudit.stats.groups.ordinary_spread import FEWEST_GROUPS
from scoreaudit.warehouse.schema import ROOM, TEST
from scoreaudit.warehouse.tables.groups import DISTRICT_FINDINGS, PROCTOR_FINDINGS, SCHOOL_FINDINGS, TEACHER_FINDINGS

ROOM_FACTS = [*TEST, *ROOM, "district_id", "teacher_id", "n_students", "achievement", "status", "p_value"]
SESSION_FACTS = [*TEST, *ROOM, "district_id", "proctor_id", "n_students", "achievement", "status", "proctor_p"]
TABLES = {"school": SCHOOL_FINDINGS, "district": DISTRICT_FINDINGS, "teacher": TEACHER_FINDINGS}
_IDS = ["school_id", "district_id", "teacher_id"]
_TERMS = [f"term_{number}" for number in range(7)]
UNUSUAL_P = 0.1
ALL_YEARS_WEIGHT = 0.7  # of a group's chance of a false alarm; its single years share the rest
REPEATED_WEIGHT = 0.2  # of a teacher's, for the test of two rooms or more
# Honest rooms of a group are taken to share at least this much, in sds of a room, even where few groups cannot show it.
LEAST_SHARED_SD = {"school": 0.05, "district": 0.15, "teacher": 0.05}


def with_sessions(findings: pd.DataFrame) -> pd.DataFrame:
    """What was done in a session is not its students' teacher's, but it is their school's."""
    return findings.assign(p_value=findings.p_with_sessions.astype(float).fillna(findings.p_value))


def yearly_sums(findings: pd.DataFrame, kind: str) -> Frames:
    """A row per school and year, and per district or teacher in it. findings: ROOM_FACTS of whole schools."""
    rooms = findings[ROOM_FACTS].astype({"p_value": float, "achievement": float, "n_students": float})
    for name in ("subject", *ROOM, "district_id", "teacher_id"):  # grouping by codes is many times quicker
        rooms[name] = rooms[name].astype("category")
    rooms = rooms.sort_values([*TEST, *ROOM], ignore_index=True)
    analysed = rooms.dropna(subset="p_value")
    terms = room_terms(*analysed[["p_value", "n_students", "achievement"]].to_numpy().T)
    rooms = rooms.join(pd.DataFrame(terms, analysed.index, _TERMS))
    rooms = rooms[rooms[f"{kind}_id"].notna() & (rooms[f"{kind}_id"] != "")]
    rooms = rooms.assign(row=_numbers(rooms, sorted({f"{kind}_id", "school_id", "year"})))
    rooms = rooms.assign(
        n_flagged=rooms.status == "flagged",
        n_unusual=rooms.p_value < UNUSUAL_P,
        pairs_alike=rooms.dropna(subset="p_value").groupby(["row", "classroom_id"], observed=True).cumcount() * 2,
        second_p=rooms.p_value.where(rooms.groupby("row").p_value.rank(method="first") == 2),
    )
    sums = rooms.groupby("row").agg(
        **{name: (name, "last") for name in (*TEST, *_IDS)},
        **{name: (name, "sum") for name in (*_TERMS, "n_flagged", "n_unusual", "pairs_alike")},
        n_rooms=("year", "size"),
        n_analysed=("p_value", "count"),
        smallest_p=("p_value", "min"),
        second_p=("second_p", "min"),
    )
    known = rooms.achievement.where(rooms.p_value.notna()).groupby(rooms.row)
    sums = sums.assign(achievement=known.sum(), n_known=known.count())
    products = pd.DataFrame(terms.T @ terms, columns=_TERMS).assign(term=range(len(_TERMS)))
    return {"years": sums.astype(dict.fromkeys(["subject", *_IDS], object)), "products": products}


def proctor_sums(sessions: pd.DataFrame) -> Frames:
    """A proctor is to sessions what a teacher is to rooms. sessions: those of whole schools."""
    if sessions.proctor_id.isna().all():
        return {}
    as_rooms = sessions[SESSION_FACTS].rename(columns={"proctor_id": "teacher_id", "proctor_p": "p_value"})
    return yearly_sums(as_rooms, "teacher")


def proctor_findings(sums: Frames, settings: Settings) -> Frames:
    found = group_findings(sums, "teacher", settings, ("proctor", "session"))[TEACHER_FINDINGS.name]
    return {PROCTOR_FINDINGS.name: found.rename(columns={"teacher_id": "proctor_id", "n_rooms": "n_sessions"})}


def group_findings(sums: Frames, kind: str, settings: Settings, nouns: tuple[str, str] | None = None) -> Frames:
    """One kind's table, from the `yearly_sums` of all schools. nouns: for the group and its rooms, in reasons."""
    years = sums["years"].sort_values([*TEST, *_IDS], ignore_index=True)
    is_local = kind == "teacher" and settings.groups.teacher_ids != "statewide"
    years = years.assign(
        group=_numbers(years, [*(["school_id"] if is_local else []), f"{kind}_id"]),
        evidence=years[_TERMS].to_numpy() @ evidence_weights(sums["products"].groupby("term").sum().to_numpy()),
    )
    groups = years.groupby("group").agg(
        **{name: (name, "last") for name in _IDS},
        **{name: (name, "sum") for name in ("n_rooms", "n_analysed", "n_flagged", "n_unusual")},
        first_year=("year", "min"),
        last_year=("year", "max"),
    )
    groups = groups.join(_evidence(years, kind))
    if kind == "teacher":  # two tampered rooms are a pattern for one person, but say little of a large school
        lowest = years.melt("group", ["smallest_p", "second_p"]).dropna().sort_values("value")
        second = lowest.groupby("group").nth(1).set_index("group").value.reindex(groups.index)
        twice = repeated(second.to_numpy(float), groups.n_analysed.to_numpy())
        groups["p_value"] = np.minimum(groups.p_value / (1 - REPEATED_WEIGHT), twice / REPEATED_WEIGHT).clip(upper=1)
    judged = _judged(groups, *nouns or (kind, "room"), settings.groups.false_discovery_rate)
    return {TABLES[kind].name: judged.filter(TABLES[kind].names)}


def _numbers(rows: pd.DataFrame, keys: list[str]) -> Ints:
    return rows.groupby(keys, observed=True, dropna=False).ngroup().to_numpy(int)


def _judged(groups: pd.DataFrame, kind: str, room: str, rate: float) -> pd.DataFrame:
    q = q_values(groups.p_value.to_numpy(), groups.p_value.count())
    cases = [q <= rate, (q > rate) & (groups.n_flagged > 0), q > rate, groups.n_analysed >= FEWEST_ROOMS]
    reasons = [
        f"its {room}s, taken together, show more signs of tampering than chance explains",
        f"no pattern across its {room}s, though some are flagged on their own",
        f"no pattern across its {room}s",
        f"fewer than {FEWEST_GROUPS} {kind}s have {room}s that were analysed, which is too few to compare",
        f"only one {room} was analysed; see that {room}'s own finding",
    ]
    return groups.assign(
        expected_unusual=groups.n_analysed * groups.n_unusual.sum() / max(groups.n_analysed.sum(), 1),
        q_value=q,
        status=np.select([q <= rate, q > rate], ["flagged", "clear"], "not_analysed"),
        reason=np.select([*cases, groups.n_analysed > 0], reasons, f"none of its {room}s was analysed"),
    )


def _against_others(years: pd.DataFrame, by: list[str], kind: str) -> pd.DataFrame:
    """The rooms of a class are alike and, within a district, so are those of a school."""
    sums = years.groupby(by)[["evidence", "achievement", "n_known", "n_analysed", "pairs_alike"]].sum()
    if kind == "district":
        schools = years.groupby([*by, "school_id"]).n_analysed.sum()
        sums["pairs_alike"] = (schools * (schools - 1)).groupby(by).sum()
    facts = (sums.evidence, sums.achievement / sums.n_known, sums.n_analysed, sums.pairs_alike)
    evidence, achievement, sizes, pairs_alike = (fact.to_numpy(float) for fact in facts)
    found = combine_rooms(evidence, achievement, sizes, pairs_alike, LEAST_SHARED_SD[kind])
    return pd.DataFrame({"z": found.z, "p": found.p_value}, sums.index).reset_index()


def _evidence(sums: pd.DataFrame, kind: str) -> pd.DataFrame:
    """All years are tested together and each alone, so that clean years cannot hide one that is not."""
    overall, years = (
        _against_others(sums, ["group"], kind),
        _against_others(sums[sums.n_analysed > 0], ["group", "year"], kind),
    )
    n_groups, years = len(overall), years[years.duplicated("group", keep=False)].dropna()
    best = years.sort_values(["p", "year"]).drop_duplicates("group").set_index("group").reindex(range(n_groups))
    n_years = np.bincount(years.group.to_numpy(int), minlength=n_groups)
    overall_p = overall.p.to_numpy() / np.where(n_years > 0, ALL_YEARS_WEIGHT, 1)
    yearly_p = best.p.to_numpy() * n_years / (1 - ALL_YEARS_WEIGHT)
    is_one_year = yearly_p < np.minimum(overall_p, 1)
    return pd.DataFrame(
        {
            "group_score": np.where(is_one_year, best.z, overall.z),
            "p_value": np.minimum(np.where(is_one_year, yearly_p, overall_p), 1),
            "strongest_year": np.where(is_one_year, best.year, np.nan),
        }
    )
