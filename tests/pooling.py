"""Pooled results of rooms that are given as one frame."""

import pandas as pd

from scoreaudit.detectors.pooled import curve, groups
from scoreaudit.detectors.pooled import prevalence as estimating


def prevalence(rooms, settings):
    rows = [estimating.estimates(each, estimating.school_sums(each, rooms, 0), settings) for each in estimating.METHODS]
    return pd.concat(rows, ignore_index=True)


def prevalence_curve(rooms):
    return curve.prevalence_curve(curve.cell_sums(rooms))


def group_findings(rooms, settings):
    return {
        table: groups.group_findings(groups.yearly_sums(rooms, kind), kind, settings)[table.name]
        for kind, table in groups.TABLES.items()
    }
