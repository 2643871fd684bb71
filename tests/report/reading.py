"""Read a report's folder back."""

import html
import re
import zipfile

import pandas as pd

ODD_ROOM = "<b>A & B</b>"
ODD_SCHOOL = '../St. Mary\'s "east" #1?%20 ñ'


def everything_in(folder):
    """By path, each file's name and text; a workbook is unzipped."""
    texts = {}
    for path in filter(lambda path: path.is_file(), sorted(folder.rglob("*"))):
        name = path.relative_to(folder).as_posix()
        if path.suffix == ".xlsx":
            with zipfile.ZipFile(path) as book:
                texts[name] = name + "".join(book.read(part).decode() for part in book.namelist() if "xl/" in part)
        else:
            texts[name] = name + path.read_text("utf-8")
    return texts


def words_of(path):
    """A page as a reader sees it."""
    page = re.sub(r"(?s)<(style|script|svg).*?</\1>", " ", path.read_text("utf-8"))
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def read_csv(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)
