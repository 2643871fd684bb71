"""The page of a flagged pair, or of several pairs that share students."""

from typing import Any

from scoreaudit.report import plots
from scoreaudit.report.clusters import Cluster
from scoreaudit.report.delivered_grids import common_items_grid
from scoreaudit.report.grids import RARE_BELOW, Mark, cluster_grid, commonest_form
from scoreaudit.report.pseudonyms import Pseudonyms
from scoreaudit.report.site import Site

PAIRS_IN_FULL = 6
SHARED_MISTAKE = "same wrong answer"
PUBLISHED_INDICES = {"omega_p": "Omega", "gbt_p": "Generalised binomial", "m4_p": "M4", "s2_p": "S2", "k_p": "K"}


def cluster_page(site: Site, cluster: Cluster) -> str:
    contents = site.contents
    by_session = contents.run_of(cluster.pairs[0]).settings.copying.within != "school"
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
        **cluster_figures(cluster, site.pseudonyms, site.show_answers, by_session),
    )


def cluster_figures(
    cluster: Cluster, pseudonyms: Pseudonyms, letters: bool = False, by_session: bool = True
) -> dict[str, Any]:
    students, rows = cluster.students, [pair["rows"] for pair in cluster.pairs]
    on_form, is_bank = bool(students.answered.any()), not students.options.shape[1]
    common = students.delivery and common_items_grid(students.delivery, cluster.labels, rows, by_session and is_bank)
    grid, matched = common if common and not on_form else cluster_grid(students, pseudonyms, rows, letters)
    in_common = plots.cluster_strings(*common, SHARED_MISTAKE) if common else ""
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
        "strings": plots.cluster_strings(grid, matched) if on_form else in_common,
        "constructed": in_common if on_form and any(pair["typed_matches"] for pair in pairs) else "",
        "is_delivered": not on_form,
        "timeline": plots.timeline(grid, SHARED_MISTAKE),
        "on_clock": grid.on_clock,
        "pairs": pairs,
        "n_left_out": int((grid.marks == Mark.FILLED_IN).any(axis=0).sum()),
        "n_rare": int(grid.outlined.any(axis=0).sum()),
    }
