"""Judge standard rows against the keys and against each other, and count the outcome."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from scoreaudit.errors import InputError
from scoreaudit.ingest import identity, limits, reasons
from scoreaudit.ingest.keys import Keys, may_be_bank
from scoreaudit.ingest.ledger import LoadedFile, Place, Tally, place_of
from scoreaudit.ingest.sql import cached, literal
from scoreaudit.warehouse.schema import TEST


@dataclass
class Caches:
    held: list[DataFrame] = field(default_factory=list)

    def keep(self, rows: DataFrame) -> DataFrame:
        self.held.append(cached(rows))
        return rows

    def release(self) -> None:
        while self.held:
            self.held.pop().unpersist()


def count(rows: DataFrame) -> list[Row]:
    """The rows by file, test, reason and whether they were used before."""
    groups = rows.groupBy("file", *TEST, "reason", "was_used").agg(
        F.sum("n_rows").alias("rows"),
        F.count("*").alias("students"),
        F.expr("bit_xor(content)").alias("content"),
        F.count_if("unmatched").alias("unmatched"),
        F.count("answers").alias("strings"),
        F.coalesce(F.sum("n_untimed"), F.lit(0)).alias("untimed"),
    )
    most = 200 * limits.TESTS
    found = groups.coalesce(1).limit(most).collect()
    if len(found) == most or len({place_of(group) for group in found}) > limits.TESTS:
        raise InputError(
            f"{found[0].file}: the input holds more than the limit of {limits.TESTS:,} tests. "
            "Check which columns are taken for year, grade and subject."
        )
    return found


def tallies(groups: Iterable[Row]) -> dict[str, list[Tally]]:
    merged: dict[tuple[str, Place, str | None], Tally] = {}
    for group in groups:
        key = group.file, place_of(group), group.reason
        tally = merged.get(key, Tally(key[1], key[2], 0))
        content = tally.content ^ group.content if group.reason is None else 0
        merged[key] = Tally(tally.test, tally.reason, tally.rows + group.rows, tally.students + group.students, content)
    by_file = defaultdict(list)
    for (file, _, _), tally in merged.items():
        by_file[file].append(tally)
    return dict(by_file)


def settle(rows: DataFrame, ages: Mapping[str, int], retests: str, caches: Caches) -> DataFrame | None:
    """The rows with a reason on each that gives way to another; None if no two clash."""
    clashing = caches.keep(identity.clashes(rows))
    n_clashing = clashing.count()
    if not n_clashing:
        return None
    hint = F.broadcast if n_clashing <= identity.MOST_TO_BROADCAST else lambda small: small
    contested = rows.join(hint(clashing), "identity")
    if n_clashing <= identity.MOST_IN_ONE_TASK:
        contested = contested.repartition(1)
    decided = caches.keep(identity.verdicts(contested, ages, retests))
    return identity.with_verdicts(
        rows, F.broadcast(decided) if decided.count() <= identity.MOST_TO_BROADCAST else decided
    )


def refuse_unusable(entry: LoadedFile, rows: DataFrame, share: float, section: str = "input") -> None:
    """Stop if too many of a file's rows are unusable, or if one puts the others in doubt."""
    n_read, unusable = entry.counts.total(), entry.unusable
    if not n_read:
        raise InputError(f"{entry.file}: the file has a header but no rows. Deliver it again, or leave it out.")
    grave = next(filter(unusable.get, reasons.NEVER_PASSED), None)
    n_unusable, unit = unusable.total(), "rows"
    # A report that can be read has a row for each item, and one that cannot has just one.
    n_reports = sum(tally.students for tally in entry.tallies)
    if unusable[reasons.UNREADABLE] > share * n_reports:
        n_read, n_unusable, unit = n_reports, unusable[reasons.UNREADABLE], "reports"
        unusable = Counter({reasons.UNREADABLE: n_unusable})
    if n_unusable <= share * n_read and not grave:
        return
    reason = grave or max(sorted(unusable), key=unusable.__getitem__)
    first = (
        rows.where(f"file = {literal(entry.file)} AND reason = {literal(reason)}")
        .select("line", "detail")
        .sort("line")
        .first()
    )
    example = f", first on line {first.line:,}" + (f": {first.detail}" if first.detail else "") if first else ""
    limit = "" if grave else f", above the {100 * share:g}% that input.max_unusable allows"
    raise InputError(
        f"{entry.file}: {n_unusable:,} of {n_read:,} {unit} ({n_unusable / n_read:.1%}) cannot be used"
        f"{limit}. Main cause: {reason} ({unusable[reason]:,} of them{example}). "
        + reasons.REMEDIES[reason].replace("input.", f"{section}.")
    )


def refuse_strings_for_banks(groups: Iterable[Row], keys: Keys) -> None:
    for group in groups:
        test = place_of(group)
        if test and group.strings and not group.reason and any(map(may_be_bank, keys.get(test, {}).values())):
            raise InputError(
                f"{group.file}: it has strings of answers for {test}, whose key has no positions, and so is a bank for "
                "another file's rows per item. If the test is a fixed form, give its key a column `position`."
            )


def refuse_lookalike_subjects(entries: Iterable[LoadedFile]) -> None:
    """A stray full stop, or an accent typed another way, would otherwise split a test in two."""
    spellings: dict[str, str] = {}
    for entry in entries:
        for subject in sorted({test.subject for test in entry.tests}):
            other = spellings.setdefault(re.sub(r"[\s._,'-]", "", unicodedata.normalize("NFKC", subject)), subject)
            if other != subject:
                raise InputError(
                    f"{entry.file}: the subjects {other!a} and {subject!a} differ only in how they are typed. "
                    "Spell them alike, or translate one in input.values.subject."
                )
