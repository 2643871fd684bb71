"""Find the header of a text file, and its delimiter."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from scoreaudit.errors import InputError
from scoreaudit.ingest import limits
from scoreaudit.ingest.files import Files, InputFile
from scoreaudit.ingest.rows.columns import plain
from scoreaudit.settings.inputs import Layout

DELIMITERS = ",;\t|"
TITLE_LINES = 100  # a header is looked for this far down


@dataclass(frozen=True)
class Header:
    """Files that agree in this, and in their layout, are read together."""

    names: tuple[str, ...]
    delimiter: str = ""
    text: str = ""  # the header's line, by which its repeats are known
    lines: int = 0  # up to and including the header
    is_padded: bool = False  # most of the first rows have more cells than the header


def best_row(rows: Iterable[Sequence[str]], expected: Collection[str]) -> tuple[int, int]:
    """How many of the expected names the likeliest header has, and which row it is."""
    counts = [len({plain(cell) for cell in row} & set(expected)) for row in rows] or [0]
    return max(counts), counts.index(max(counts))


class NoHeader(InputError):
    pass


def no_header(path: str, section: str) -> InputError:
    return NoHeader(
        f"{path}: no header with the expected column names was found in the first {TITLE_LINES} lines. Name the file's "
        f"columns in {section}.columns; for a file without a header, set {section}.header or {section}.positions."
    )


def _head_text(path: str, content: bytes, layout: Layout) -> str:
    text = content.decode(layout.encoding, errors="replace").removeprefix("\ufeff").removeprefix("ï»¿")
    if text.count("\0") > len(text) / 3:
        raise InputError(
            f"{path}: this is not {layout.encoding} text. Save it as UTF-8 CSV, or set the layout's `format` or "
            '`encoding` (Excel\'s "Unicode text" is "utf-16").'
        )
    for line, characters in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        if len(characters) > limits.LINE_LENGTH:
            raise too_long(path, f"line {line}")
    return text


def find_headers(
    files: Files, found: Sequence[InputFile], layout: Layout, expected: Collection[str], section: str
) -> Iterator[Header]:
    parts = [part for file in found for part in file.parts]
    heads = files.heads(parts, 1 + TITLE_LINES + layout.skip_lines, 5 * limits.LINE_LENGTH, layout.encoding == "utf-16")
    for file in found:
        texts = [text for part in file.parts if (text := _head_text(part, next(heads), layout)).strip()]
        yield _common_header(file, texts, layout, expected, section)


def _common_header(
    file: InputFile, texts: list[str], layout: Layout, expected: Collection[str], section: str
) -> Header:
    if not texts:
        raise InputError(f"{file.path}: the file is empty. Deliver it again, or leave it out.")
    if layout.positions:
        return Header(tuple(layout.positions), lines=layout.skip_lines)
    headers = {_header(file.path, text, layout, expected, section) for text in texts}
    if len({replace(header, is_padded=False) for header in headers}) > 1:
        raise InputError(f"{file.path}: its parts have different headers. Name each part as a file of its own.")
    return max(headers, key=lambda header: header.is_padded)


def _header(path: str, text: str, layout: Layout, expected: Collection[str], section: str) -> Header:
    lines = list(islice(io.StringIO(text, newline=None), TITLE_LINES + layout.skip_lines))
    delimiters = layout.delimiter or DELIMITERS
    if layout.header:
        first = "".join(lines[layout.skip_lines :][:1])
        delimiter = max(delimiters, key=first.count)
        return Header(layout.header, delimiter, "", layout.skip_lines, first.count(delimiter) >= len(layout.header))
    candidates = []
    for delimiter in delimiters:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            records = [(row, reader.line_num) for row in reader if row]
        except csv.Error:
            continue
        count, row = best_row((row for row, _ in records), expected)
        names, line = records[row]
        is_padded = 2 * sum(len(cells) > len(names) for cells, _ in records[row + 1 :]) >= len(records) - row
        candidates.append((count, Header(tuple(names), delimiter, lines[line - 1].rstrip("\n"), line, is_padded)))
    count, header = max(candidates, key=lambda candidate: candidate[0], default=(0, Header(())))
    if not count:
        raise no_header(path, section)
    return header


def too_long(path: str, place: str) -> InputError:
    return InputError(
        f"{path}: {place} is longer than the limit of {limits.LINE_LENGTH:,} characters. "
        "Check that this is the right file, and that its rows end in line breaks."
    )
