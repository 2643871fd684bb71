"""The report's plots. Each returns a `Figure`: HTML with inline SVG, for a page or a notebook's cell."""

from scoreaudit.report.plots.answers import answer_grid, cluster_strings, grid_legend
from scoreaudit.report.plots.charts import figure_two, item_chart, match_chart, score_chart
from scoreaudit.report.plots.svg import Figure
from scoreaudit.report.plots.times import timeline

__all__ = [
    "Figure",
    "answer_grid",
    "cluster_strings",
    "figure_two",
    "grid_legend",
    "item_chart",
    "match_chart",
    "score_chart",
    "timeline",
]
