"""The estimates, findings and counts that pool every test in the warehouse."""

from functools import partial

import pandas as pd
import pyarrow.compute as pc

from scoreaudit.detectors.pooled.curve import prevalence_curve
from scoreaudit.detectors.pooled.groups import ROOM_FACTS, group_findings
from scoreaudit.detectors.pooled.participation import SCHOOL_TEST, participation
from scoreaudit.detectors.pooled.prevalence import prevalence
from scoreaudit.detectors.pooled.topics import topic_checks
from scoreaudit.settings import Settings
from scoreaudit.stages.finding_changes import FLAGGED_PAIRS
from scoreaudit.stages.pooling import Need, Pooled
from scoreaudit.warehouse.schema import ROOM, TEST, Table
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS, CLASSROOM_MEASURES, CLASSROOMS
from scoreaudit.warehouse.tables.groups import DISTRICT_FINDINGS, SCHOOL_FINDINGS, TEACHER_FINDINGS
from scoreaudit.warehouse.tables.inputs import ITEMS
from scoreaudit.warehouse.tables.research import PREVALENCE, PREVALENCE_CURVE, TOPIC_CHECKS
from scoreaudit.warehouse.tables.runs import FINDING_COUNTS
from scoreaudit.warehouse.tables.signals import PARTICIPATION

Results = dict[Table, pd.DataFrame]


def summaries(settings: Settings) -> list[Pooled]:
    of_estimates = (
        Need(CLASSROOM_FINDINGS, [*TEST, *ROOM, "district_id", "p_value"]),
        Need(CLASSROOM_MEASURES, [*TEST, *ROOM, "answers_rank", "score_rank", "mode"], pc.field("mode") == "full"),
        Need(CLASSROOM_FINDINGS, [*TEST, *ROOM, "status", "suspect_items"], pc.field("status") == "flagged"),
        Need(ITEMS, [*TEST, "item_id", "status", "topic"]),
    )
    of_groups = (
        Need(CLASSROOM_FINDINGS, ROOM_FACTS),
        Need(CLASSROOMS, [*SCHOOL_TEST, "n_students", "n_scored"], pc.scalar("gains" in settings.detectors)),
    )
    of_counts = (
        Need(CLASSROOM_FINDINGS, [*TEST, "status", "reason"]),
        Need(CLASSROOM_MEASURES, [*TEST, "paper_flag"], pc.field("paper_flag")),
        FLAGGED_PAIRS,
    )
    groups = (SCHOOL_FINDINGS, DISTRICT_FINDINGS, TEACHER_FINDINGS, PARTICIPATION)
    return [
        Pooled(of_estimates, (PREVALENCE, PREVALENCE_CURVE, TOPIC_CHECKS), partial(_estimates, settings)),
        Pooled(of_groups, groups, partial(_groups, settings)),
        Pooled(of_counts, (FINDING_COUNTS,), _counts),
    ]


def _estimates(
    settings: Settings, findings: pd.DataFrame, measures: pd.DataFrame, flagged: pd.DataFrame, items: pd.DataFrame
) -> Results:
    rooms = findings.merge(measures, on=[*TEST, *ROOM], how="left")
    return {
        PREVALENCE: prevalence(rooms, settings),
        PREVALENCE_CURVE: prevalence_curve(rooms),
        TOPIC_CHECKS: topic_checks(flagged.dropna(subset="suspect_items"), items),
    }


def _groups(settings: Settings, findings: pd.DataFrame, rooms: pd.DataFrame) -> Results:
    return group_findings(findings, settings) | {PARTICIPATION: participation(rooms, settings.gains.min_students)}


def _counts(findings: pd.DataFrame, paper_flags: pd.DataFrame, pairs: pd.DataFrame) -> Results:
    kinds = [
        findings.assign(kind="room", reason=findings.reason.where(findings.status == "not_analysed")),
        paper_flags[TEST].assign(kind="paper", status="flagged"),
        pairs[TEST].assign(kind="pair", status="flagged"),
    ]
    counted = pd.concat(kinds).groupby([*TEST, "kind", "status", "reason"], dropna=False).size()
    return {FINDING_COUNTS: counted.rename("n").reset_index().astype({"reason": object})}
