"""Findings for schools, districts and teachers, from the rows of `classroom_findings` of every test on file."""

import numpy as np
import pandas as pd

from scoreaudit.settings import Settings
from scoreaudit.stats.arrays import Ints
from scoreaudit.stats.calibration import q_values
from scoreaudit.stats.groups.evidence import FEWEST_ROOMS, combine_rooms, repeated, room_evidence
from scoreaudit.stats.groups.ordinary_spread import FEWEST_GROUPS
from scoreaudit.warehouse.schema import ROOM, TEST, Table
from scoreaudit.warehouse.tables.groups import DISTRICT_FINDINGS, SCHOOL_FINDINGS, TEACHER_FINDINGS

ROOM_FACTS = [*TEST, *ROOM, "district_id", "teacher_id", "n_students", "achievement", "status", "p_value"]
UNUSUAL_P = 0.1
ALL_YEARS_WEIGHT = 0.7  # of a group's chance of a false alarm; its single years share the rest
REPEATED_WEIGHT = 0.2  # of a teacher's, for the test of two rooms or more
# Honest rooms of a group are taken to share at least this much, in sds of a room, even where few groups cannot show it.
LEAST_SHARED_SD = {"school": 0.05, "district": 0.15, "teacher": 0.05}


def group_findings(findings: pd.DataFrame, settings: Settings) -> dict[Table, pd.DataFrame]:
    """findings: ROOM_FACTS, in any order."""
    rooms = findings[ROOM_FACTS].astype({"p_value": float, "achievement": float, "n_students": float})
    for name in ("subject", *ROOM, "district_id", "teacher_id"):  # grouping by codes is many times quicker
        rooms[name] = rooms[name].astype("category")
    rooms = rooms.sort_values([*TEST, *ROOM], ignore_index=True)
    rooms = rooms.assign(is_flagged=rooms.status == "flagged", is_unusual=rooms.p_value < UNUSUAL_P)
    analysed = rooms[["p_value", "n_students", "achievement"]].dropna(subset="p_value")
    rooms["evidence"] = pd.Series(room_evidence(*analysed.to_numpy().T), analysed.index)
    teacher = ["teacher_id"] if settings.groups.teacher_ids == "statewide" else ["school_id", "teacher_id"]
    rooms["class"] = _numbers(rooms, ["year", *ROOM])
    rooms["school"] = _numbers(rooms, ["school_id"])
    rate = settings.groups.false_discovery_rate
    tables = {
        SCHOOL_FINDINGS: _findings(rooms, "school", ["school_id"], "class", rate),
        DISTRICT_FINDINGS: _findings(rooms, "district", ["district_id"], "school", rate),
        TEACHER_FINDINGS: _findings(rooms, "teacher", teacher, "class", rate),
    }
    return {table: rows.filter(table.names) for table, rows in tables.items()}


def _numbers(rooms: pd.DataFrame, keys: list[str]) -> Ints:
    return rooms.groupby(keys, observed=True, dropna=False).ngroup().to_numpy(int)


def _findings(rooms: pd.DataFrame, kind: str, keys: list[str], cluster: str, rate: float) -> pd.DataFrame:
    rooms = rooms[rooms[keys[-1]].notna() & (rooms[keys[-1]] != "")]
    rooms = rooms.assign(group=_numbers(rooms, keys))
    groups = rooms.groupby("group").agg(
        **{name: (name, "last") for name in ("teacher_id", "school_id", "district_id")},
        first_year=("year", "min"),
        last_year=("year", "max"),
        n_rooms=("year", "size"),
        n_analysed=("p_value", "count"),
        n_flagged=("is_flagged", "sum"),
        n_unusual=("is_unusual", "sum"),
    )
    groups = groups.astype(dict.fromkeys(("teacher_id", "school_id", "district_id"), object))
    analysed = rooms[rooms.p_value.notna()]
    groups = groups.join(_evidence(analysed, len(groups), cluster, LEAST_SHARED_SD[kind]))
    if kind == "teacher":  # two tampered rooms are a pattern for one person, but say little of a large school
        twice = repeated(analysed.p_value.to_numpy(), analysed.group.to_numpy(), len(groups))
        groups["p_value"] = np.minimum(groups.p_value / (1 - REPEATED_WEIGHT), twice / REPEATED_WEIGHT).clip(upper=1)
    q = q_values(groups.p_value.to_numpy(), groups.p_value.count())
    cases = [q <= rate, (q > rate) & (groups.n_flagged > 0), q > rate, groups.n_analysed >= FEWEST_ROOMS]
    reasons = [
        "its rooms, taken together, show more signs of tampering than chance explains",
        "no pattern across its rooms, though some are flagged on their own",
        "no pattern across its rooms",
        f"fewer than {FEWEST_GROUPS} {kind}s have rooms that were analysed, which is too few to compare",
        "only one room was analysed; see that room's own finding",
    ]
    return groups.assign(
        expected_unusual=groups.n_analysed * groups.n_unusual.sum() / max(groups.n_analysed.sum(), 1),
        q_value=q,
        status=np.select([q <= rate, q > rate], ["flagged", "clear"], "not_analysed"),
        reason=np.select([*cases, groups.n_analysed > 0], reasons, "none of its rooms was analysed"),
    )


def _evidence(analysed: pd.DataFrame, n_groups: int, cluster: str, least_shared_sd: float) -> pd.DataFrame:
    """All years are tested together and each alone, so that clean years cannot hide one that is not."""
    rooms = analysed.evidence.to_numpy(), analysed.achievement.to_numpy(), analysed[cluster].to_numpy()
    overall = combine_rooms(*rooms, analysed.group.to_numpy(), n_groups, least_shared_sd)
    years = analysed.groupby(["group", "year"]).size().reset_index()
    yearly = combine_rooms(*rooms, _numbers(analysed, ["group", "year"]), len(years), least_shared_sd)
    years = years.assign(z=yearly.z, p=yearly.p_value)[years.duplicated("group", keep=False)].dropna()
    best = years.sort_values(["p", "year"]).drop_duplicates("group").set_index("group").reindex(range(n_groups))
    n_years = np.bincount(years.group.to_numpy(int), minlength=n_groups)
    overall_p = overall.p_value / np.where(n_years > 0, ALL_YEARS_WEIGHT, 1)
    yearly_p = best.p.to_numpy() * n_years / (1 - ALL_YEARS_WEIGHT)
    is_one_year = yearly_p < np.minimum(overall_p, 1)
    return pd.DataFrame(
        {
            "group_score": np.where(is_one_year, best.z, overall.z),
            "p_value": np.minimum(np.where(is_one_year, yearly_p, overall_p), 1),
            "strongest_year": np.where(is_one_year, best.year, np.nan),
        }
    )
