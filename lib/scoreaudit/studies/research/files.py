"""A research office's own files: variables for the regressions, and retest scores. Both are small enough to collect."""

import pandas as pd
from pyspark.sql import DataFrame, SparkSession

from scoreaudit.errors import InputError
from scoreaudit.ingest.files import Files, reading
from scoreaudit.ingest.formats.headers import no_header
from scoreaudit.ingest.formats.readers import Batch, open_files
from scoreaudit.ingest.rows.columns import Role, plain
from scoreaudit.ingest.rows.fields import NO, NOTHING, YES, number, read_fields
from scoreaudit.settings.inputs import Layout
from scoreaudit.studies.research.retest_scores import MATCH_ON
from scoreaudit.studies.research.rooms import IDS, variable_name

MOST_VARIABLES = 200
_MISSING = (*NOTHING, ".", "-", "--", "*")


def read_variables(spark: SparkSession, path: str) -> pd.DataFrame:
    """The file's ids and its variables, indexed by line. Numbers and yes or no become floats; other text stays."""
    header = _open(spark, path, Layout(), Role("variables", (), tuple(IDS))).header
    titles = tuple(title.strip() for title in header if plain(title) and plain(title) not in map(plain, IDS))
    if len(titles) > MOST_VARIABLES:
        raise InputError(f"{path}: header: more than the limit of {MOST_VARIABLES} variables. Keep those you need.")
    names = pd.Index([variable_name(title) for title in titles])
    if names.has_duplicates:
        raise InputError(f"{path}: header: two columns are named '{names[names.duplicated()][0]}'. Rename one.")
    batch = _open(spark, path, Layout(), Role("variables", (), tuple(IDS), covariates=titles))
    numbers = [f"{number(f'number_{place}', None)} AS value_{place}" for place in range(len(titles))]
    bare = [f"trim(BOTH '%$ ' FROM covariate_{place}) AS number_{place}" for place in range(len(titles))]
    rows = _collect(batch, read_fields(batch, Layout()).selectExpr("*", *bare).selectExpr("*", *numbers))
    variables = {
        name: _typed(rows[f"covariate_{place}"], rows[f"value_{place}"], path, name) for place, name in enumerate(names)
    }
    return rows.filter(IDS).join(pd.DataFrame(variables))


def read_retests(spark: SparkSession, path: str) -> pd.DataFrame:
    """`retest_score` and the ids that the file has, indexed by line."""
    role = Role("scores", (), (*MATCH_ON, "scale_score"))
    header = [plain(title) for title in _open(spark, path, Layout(), role).header]
    score = next((name for name in ("retest_score", "scale_score", "score") if plain(name) in header), "retest_score")
    if lacking := [name for name in ("student_id", "subject", score) if plain(name) not in header]:
        raise InputError(
            f"{path}: header: there is no column '{lacking[0]}'. Give student_id, subject and retest_score."
        )
    layout = Layout.model_validate({"columns": {"scale_score": score}})
    batch = _open(spark, path, layout, role)
    rows = _collect(batch, read_fields(batch, layout))
    return rows.filter(MATCH_ON).assign(retest_score=rows.scale_score.astype(float))


def _open(spark: SparkSession, path: str, layout: Layout, role: Role) -> Batch:
    files = Files(spark)
    found = files.find([path])
    if len(found) > 1:
        raise InputError(f"{path}: this is {len(found)} files. Name one.")
    try:
        return open_files(files, found, layout, role)[0]
    except InputError as error:
        if error.args != no_header(found[0].path, role.section).args:
            raise
        raise InputError(f"{path}: no header was found. It must name some of {', '.join(role.optional)}.") from None


def _collect(batch: Batch, fields: DataFrame) -> pd.DataFrame:
    with reading([file.path for file in batch.files]):
        rows: pd.DataFrame = fields.toPandas()
    rows = rows.set_index("line").sort_index()
    for line, reason in rows.reason.dropna().head(1).items():
        raise InputError(f"{batch.files[0].path}: line {line}: {reason}. Correct or remove the line.")
    return rows


def _typed(texts: pd.Series, numbers: pd.Series, path: str, name: str) -> pd.Series:
    given = texts[texts.notna() & ~texts.isin(_MISSING)].astype(str)
    if given.str.upper().isin(YES + NO).all():
        return given.str.upper().isin(YES).astype(float).reindex(texts.index)
    if given.str.fullmatch(r"[-+$]*[\d.,]+ ?%?").mean() < 0.5:
        return given.reindex(texts.index)
    if (unread := numbers[given.index].isna()).any():
        raise InputError(
            f"{path}: line {unread.idxmax()}: {name} is not a plain number, as its other values are. "
            "Write it without text or thousands separators, or leave it empty."
        )
    return numbers.astype(float)
