"""The page of a flagged pair, or of several pairs that share students."""

from typing import Any

from scoreaudit.report import plots
from scoreaudit.report.clusters import Cluster
from scoreaudit.report.delivered_grids import common_items_grid
from scoreaudit.report.grids import RARE_BELOW, Mark, cluster_grid, commonest_form
from scoreaudit.report.pseudonyms import Pseudonyms
from scoreaudit.report.site import Site

PAIRS_IN_FULL = 6
PUBLISHED_INDICES = {"omega_p": "Omega", "gbt_p": "Generalised binomial", "m4_p": "M4", "s2_p": "S2", "k_p": "K"}


def cluster_page(site: Site, cluster: Cluster) -> str:
    contents = site.contents
    return site.render(
        "cluster.html",
        room=cluster.room,
        provisional=contents.is_provisional(cluster.room),
        finding=contents.finding(cluster.room),
        members=list(zip(cluster.labels, cluster.rooms, cluster.students.forms.tolist(), strict=True)),
        form=commonest_form(cluster.students) if len(set(cluster.students.forms)) > 1 else None,
        knows_options=cluster.students.knows_options,
        on_paper=cluster.students.on_paper,
        rare_below=RARE_BELOW,
        indices=PUBLISHED_INDICES,
        run=contents.run_of(cluster.pairs[0]),
        **cluster_figures(cluster, site.pseudonyms, site.show_answers),
    )


def cluster_figures(cluster: Cluster, pseudonyms: Pseudonyms, letters: bool = False) -> dict[str, Any]:
    students, rows = cluster.students, [pair["rows"] for pair in cluster.pairs]
    if students.delivery and not students.answered.all():
        (grid, matched), outline = common_items_grid(students.delivery, cluster.labels, rows), "same wrong answer"
    else:
        (grid, matched), outline = cluster_grid(students, pseudonyms, rows, letters), "same rare answer"
    pairs = [
        pair
        | {
            "copier_id": cluster.labels[pair["rows"][0]],
            "source_id": cluster.labels[pair["rows"][1]],
            "chart": plots.match_chart(pair) if number < PAIRS_IN_FULL else "",
        }
        for number, pair in enumerate(cluster.pairs)
    ]
    return {
        "strings": plots.cluster_strings(grid, matched, outline),
        "is_delivered": grid.times is not None,
        "timeline": plots.timeline(grid, outline),
        "on_clock": grid.on_clock,
        "pairs": pairs,
        "n_left_out": int((grid.marks == Mark.FILLED_IN).any(axis=0).sum()),
        "n_rare": int(grid.outlined.any(axis=0).sum()),
    }
