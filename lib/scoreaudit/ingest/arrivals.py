"""Know tonight's files by their content, whatever their names and times."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from scoreaudit.ingest.files import InputFile
from scoreaudit.ingest.ledger import Ledger


@dataclass
class Arrivals:
    admitted: list[InputFile] = field(default_factory=list)
    moved: dict[str, str] = field(default_factory=dict)  # the new path of a file that is held, and its old one
    copies: list[str] = field(default_factory=list)  # of another of tonight's files
    withdrawn: list[str] = field(default_factory=list)


def recognise(
    found: Sequence[InputFile],
    fingerprints: Mapping[str, str],
    before: Ledger,
    role: str,
    layout_of: Callable[[str], str],
    accepted: Collection[str],
) -> Arrivals:
    """The same content is the same file, unless its path gives it another layout."""
    entries = before.oldest_first(role)
    held = {(entry.fingerprint, layout_of(entry.file)): entry.file for entry in entries}
    in_place = {entry.file for entry in entries if fingerprints.get(entry.file) == entry.fingerprint}
    arrivals, seen = Arrivals(), set()
    for file in sorted(found, key=lambda file: (file.path not in in_place, file.modified, file.path)):
        content = fingerprints[file.path], layout_of(file.path)
        if content[0] in before.withdrawn and file.path not in accepted:
            arrivals.withdrawn.append(file.path)
        elif content in seen:
            arrivals.copies.append(file.path)
        else:
            seen.add(content)
            arrivals.admitted.append(file)
            if content in held and file.path not in in_place:
                arrivals.moved[file.path] = held[content]
    arrivals.admitted.sort(key=lambda file: file.path)
    return arrivals


def note_on(paths: Collection[str], what: str) -> list[str]:
    others = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
    return [f"{min(paths)}{others}: {what}"] if paths else []
