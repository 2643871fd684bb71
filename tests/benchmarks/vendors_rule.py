"""The rule that vendors publish for sessions: the largest t among score gain, person fit, test time and changes."""

import numpy as np
import pandas as pd

from scoreaudit.sheets.met import SESSION
from scoreaudit.studies.simulate.online.bank import MOST_POINTS, NODES, VENDOR_MEAN, VENDOR_SD, Parameters


def vendors_rule(simulated):
    """By session of one simulated test: `vendors_t`, and two stronger forms of it.

    A session's t is its students' mean standard score over its standard error. That counts the session's own
    variance and the state's, 1, so that a few students who happen to be alike give no large t. Gain and misfit are of
    the whole test, as vendors have them; time and changes to right are of the session. Time counts in both directions.

    Honest sessions differ more in time than in the rest, so time sets the cut-off of the largest t. `vendors_even`
    is kinder to the rule: it first scales each t by its spread among the sessions. `vendors_z` does so too, and
    leaves out the session's own variance, which grows when only some are helped.
    """
    rows = simulated.responses
    students = rows[rows.position == 1].set_index("student_id")
    signs = pd.DataFrame({"misfit": -person_fit(rows, simulated.keys, len(students))}, students.index)
    if simulated.history is not None:
        both = (
            students[["scale_score"]]
            .join(simulated.history.set_index("student_id").scale_score.rename("prior"))
            .dropna()
        )
        signs["gain"] = both.scale_score - np.polynomial.Polynomial.fit(both.prior, both.scale_score, 1)(both.prior)
    cells = rows.filter([*SESSION, "student_id", "seconds"])
    if "first_points" in rows:
        cells = cells.assign(changes=rows.points > rows.first_points)
    seats = cells.groupby([*SESSION, "student_id"]).sum().join(signs)
    if "seconds" in seats:
        seats["seconds"] = np.log(seats.seconds)
    sessions = ((seats - seats.mean()) / seats.std()).groupby(SESSION)
    z = sessions.mean() * np.sqrt(sessions.count())
    t, is_regular = z / np.sqrt(1 + sessions.var()), sessions.size() >= 10

    def evened(values):
        low, middle, high = values[is_regular].quantile([0.25, 0.5, 0.75]).to_numpy()
        return (values - middle) / (high - low)

    def largest(values):
        return pd.concat([values, -values.filter(["seconds"])], axis=1).max(axis=1)

    rules = {"vendors_t": t, "vendors_even": evened(t), "vendors_z": evened(z)}
    return pd.DataFrame({name: largest(values) for name, values in rules.items()}).reset_index()


def person_fit(rows, bank, n_students):
    """Polytomous lz (Drasgow, Levine & Williams 1985), by the vendor's parameters, at the likeliest ability."""
    steps = bank.steps.fillna(bank.b.astype(str)).str.split(expand=True).reindex(columns=range(MOST_POINTS))
    vendor = Parameters(bank.a.to_numpy(), bank.c.fillna(0).to_numpy(), steps.astype(float).fillna(np.inf).to_numpy())
    chances = vendor.chances(np.arange(len(bank))[:, None], VENDOR_MEAN + VENDOR_SD * NODES)  # (items, nodes, points)
    logs = np.log(chances + 1e-300)
    mean = (chances * logs).sum(axis=2)
    variance = (chances * logs**2).sum(axis=2) - mean**2
    items = pd.Index(bank.item_id).get_indexer(rows.item_id).reshape(n_students, -1)
    points = rows.points.to_numpy().reshape(items.shape)
    likelihood = sum(logs[item, :, earned] for item, earned in zip(items.T, points.T, strict=True))
    at = items, likelihood.argmax(axis=1)[:, None]
    return (likelihood.max(axis=1) - mean[at].sum(axis=1)) / np.sqrt(variance[at].sum(axis=1))
