"""`scoreaudit pair`."""

import math
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scoreaudit.cli import app
from scoreaudit.cli.options import WarehousePath

if TYPE_CHECKING:
    import pandas as pd

UNUSUAL_P = 0.001  # for one pair that was named before anybody saw its answers

INDICES = {
    "s2_p": ("S2", "shared wrong answers, and shared right ones that are rare"),
    "s1_p": ("S1", "shared wrong answers, against students with as many wrong"),
    "k_p": ("K", "the same, as a share of the source's wrong answers"),
    "k1_p": ("K1", "K, smoothed by a line"),
    "k2_p": ("K2", "K, smoothed by a curve"),
    "omega_p": ("omega", "all matches, against the copier's ability"),
    "conditional_gbt_p": ("GBT, conditional", "omega's question, with an exact tail"),
    "gbt_p": ("GBT", "all matches, against both abilities"),
    "m4_p": ("M4", "right and wrong matches, counted apart"),
}


@app.command()
def pair(
    warehouse: WarehousePath,
    year: Annotated[int, typer.Option(help="The test's year.")],
    grade: Annotated[int, typer.Option(help="The test's grade; kindergarten is 0.")],
    subject: Annotated[str, typer.Option(help="The test's subject.")],
    copier: Annotated[str, typer.Option(help="The id of the student said to have copied.")],
    source: Annotated[str, typer.Option(help="The id of the student said to have been copied from.")],
) -> None:
    """Every copying index, explained, for one named pair."""
    from scoreaudit.pipeline.steps import finished_steps
    from scoreaudit.studies.named_pair import examine_pair
    from scoreaudit.warehouse.opening import open_warehouse

    steps = finished_steps(open_warehouse(warehouse), lambda test: test.matches(year, grade, subject))
    print("\n".join(explained(examine_pair(steps, (copier.strip(), source.strip())))))


def explained(rows: "pd.DataFrame") -> Iterator[str]:
    """rows: the pair as named, then the other way round."""
    named, other_way = rows.itertuples()
    yield textwrap.fill(
        f"Both answered {named.items_compared} items and gave the same answer to {named.matches}; about "
        f"{named.expected_matches:.1f} would be expected. Of those, {named.wrong_matches} are the same wrong answer; "
        f"about {_figure(named.expected_wrong_matches, '.1f')} would be expected.",
        110,
    )
    if named.typed_matches > 0:
        yield f"On {named.typed_matches:.0f} constructed items they gave the same wrong response."
    if any(places is not None and len(places) for places in rows.left_out):
        yield textwrap.fill(
            "These counts, the copy score and the calibrated p leave out answers that were filled in, repeat a pattern "
            "or look tampered with. The published indices do not.",
            110,
        )
    yield "\nEach p-value is the chance of so much agreement between students who worked alone."
    yield _line("", "as named", "reversed", "")
    for column, (name, meaning) in INDICES.items():
        yield _line(name, *map(_figure, rows[column]), meaning)
    yield _line("omega (z)", *(_figure(z, ".2f") for z in rows.omega), "in standard deviations")
    yield _line("copy score", *(f"{score:.1f}" for score in rows.copy_score), "log of the likelihood ratio for copying")
    yield _line("calibrated p", _figure(named.p_value), "", "the one to rely on: it alone allows for shared teaching\n")
    yield from (textwrap.fill(sentence, 110) for sentence in _reading(named, other_way))


def _reading(named: Any, other_way: Any) -> Iterator[str]:
    from scoreaudit.detectors.copying import CLEAR_DIRECTION
    from scoreaudit.detectors.copying.every_type import NO_INDICES

    if isinstance(named.note, str) and named.note != NO_INDICES:
        yield f"This pair cannot be judged: {named.note}."
    elif math.isnan(named.p_value):
        yield "This pair cannot be judged: the test has too few pairs to calibrate."
    elif named.p_value >= UNUSUAL_P:
        yield "The answers are no more alike than honest classmates' sometimes are. A little copying would not show."
    else:
        yield (
            "If the two were named before anybody saw their answers, this much agreement is unusual. If they were "
            "picked out for their answers, it counts only if the run flagged them among all the pairs tested: "
            f"it {'did' if named.flagged else 'did not'}."
        )
        lead = named.copy_score - other_way.copy_score
        if abs(lead) <= CLEAR_DIRECTION:
            yield "The answers do not show who copied from whom, or whether both used another source."
        else:
            who = "copier" if lead > 0 else "source"
            yield f"Copying by the student named as the {who} fits the answers far better than the reverse."
    if named.note == NO_INDICES:
        yield f"Only the copy score is given, since {NO_INDICES}."
    yield "Similar answers are a reason to look, not a finding of guilt."


def _line(name: str, *cells: str) -> str:
    return "{:18}{:>10}{:>10}   {}".format(name, *cells)


def _figure(value: float, style: str = ".2g") -> str:
    return "-" if math.isnan(value) else format(value, style)
