"""Give each record its file and line, although Spark reads a file in pieces and in no order."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import unquote

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from scoreaudit.ingest.files import InputFile, reading
from scoreaudit.ingest.sql import with_columns
from scoreaudit.spark.frames import json_rows

FEWEST_TASKS = "spark.sql.files.minPartitionNum"
_MOST_BYTES_IN_A_TASK, _COST_OF_OPENING = 2**27, 2**22  # Spark's defaults


@dataclass(frozen=True)
class Piece:
    id: int
    file: str
    first_ordinal: int
    first_line: int
    first_line_in_part: int
    count: int
    measures: Mapping[str, Any]


def pin_pieces(spark: SparkSession, files: Sequence[InputFile]) -> None:
    """Have all passes cut the files alike, even if executors come and go, and into as many tasks for every core."""
    cores = count_cores(spark)
    rounds = 1 + sum(file.size + _COST_OF_OPENING for file in files) // (cores * _MOST_BYTES_IN_A_TASK)
    with suppress(PySparkException):  # a managed platform may forbid it; `number` notices if the cuts then move
        spark.conf.set(FEWEST_TASKS, str(rounds * cores))


@cache
def count_cores(spark: SparkSession) -> int:
    """A range has a partition for each."""
    return len(set(spark.range(10_000).select(F.spark_partition_id()).collect()))


def measure(
    records: DataFrame, files: Sequence[InputFile], measures: Mapping[str, str]
) -> tuple[DataFrame, list[Piece]]:
    """A quick pass to count each piece's records. Returns the records with `piece` and `ordinal`, and the pieces."""
    if not records.sparkSession.conf.get(FEWEST_TASKS, None):
        pin_pieces(records.sparkSession, files)
    parts = [part for file in files for part in file.parts]
    path = "_metadata.file_path" if len(parts) > 1 else "''"
    marked = records.selectExpr(
        "*",
        f"{path} AS part",
        "_metadata.file_block_start AS start",
        f"xxhash64({path}, _metadata.file_block_start) AS piece",
        "monotonically_increasing_id() AS ordinal",
    )
    wanted = {"first_ordinal": "min(ordinal)", "n": "count(*)", **measures}
    with reading([file.path for file in files]):
        found = marked.groupBy("piece", "part", "start").agg(*(F.expr(v).alias(k) for k, v in wanted.items())).collect()
    owners = {bare(part): file.path for file in files for part in file.parts}
    pieces = []
    in_file: dict[str, int] = defaultdict(int)
    in_part: dict[str, int] = defaultdict(int)
    for row in sorted(found, key=lambda row: (row.part, row.start)):
        file = files[0].path if len(files) == 1 else owners[bare(unquote(row.part))]
        pieces.append(
            Piece(row.piece, file, row.first_ordinal, in_file[file] + 1, in_part[row.part] + 1, row.n, row.asDict())
        )
        in_file[file] += row.n
        in_part[row.part] += row.n
    return marked.drop("part", "start"), pieces


def number(records: DataFrame, pieces: Sequence[Piece]) -> DataFrame:
    """The records with `file`, `line` and `line_in_part`."""
    rows = [
        {
            "piece": p.id,
            "file": p.file,
            "first": p.first_ordinal,
            "n": p.count,
            "top": p.first_line,
            "top_in_part": p.first_line_in_part,
        }
        for p in pieces
    ]
    schema = "piece: long, file: string, first: long, n: long, top: long, top_in_part: long"
    known = records.join(F.broadcast(json_rows(records.sparkSession, rows, schema)), "piece", "left")
    changed = "raise_error('An input file changed while it was being read. Run again.')"
    offset = f"IF(ordinal >= first AND ordinal < first + n, ordinal - first, {changed})"
    return with_columns(known, {"offset": offset}).selectExpr(
        "*", "top + offset AS line", "top_in_part + offset AS line_in_part"
    )


def bare(path: str) -> str:
    """What all spellings of a path have in common."""
    return re.sub(r"/+", "/", path.removeprefix("file:"))
