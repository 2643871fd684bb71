"""Decide which of tonight's files must be read, and read them as far as standard rows."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

from pyspark.sql import DataFrame

from scoreaudit.errors import InputError
from scoreaudit.ingest import keys as key_store
from scoreaudit.ingest import side_files
from scoreaudit.ingest.arrivals import note_on, recognise
from scoreaudit.ingest.files import Files, InputFile
from scoreaudit.ingest.formats.lines import pin_pieces
from scoreaudit.ingest.formats.readers import Batch, open_files
from scoreaudit.ingest.formats.trt import records as trt
from scoreaudit.ingest.formats.trt.bank import implied_banks
from scoreaudit.ingest.keys.files import KeyMarks, keys_on_records, read_key_files
from scoreaudit.ingest.ledger import KEYS, RESPONSES, Ledger, LoadedFile, Tally
from scoreaudit.ingest.rows.columns import Binding, Role, bind, has_item_rows, plain
from scoreaudit.ingest.rows.shapes import items_by, names_its_items, role_of, standard, student_rows
from scoreaudit.ingest.side_files import Side
from scoreaudit.settings import Settings
from scoreaudit.settings.inputs import Layout, ResponsesLayout
from scoreaudit.source_code import digest, fingerprint_of
from scoreaudit.warehouse.tables import inputs as tables

EARLIER_KEYS = "@"  # joins a path to the fingerprint of what it held before
_LIKELY_NAMES = {
    "answers": "answer|resp|string|marks",
    "scale_score": "score|scale|^ss$",
    "points": "score|point|correct",
    "classroom_id": "class|room|section",
    "form": "form|booklet|version",
}


@dataclass
class Reading:
    ledger: Ledger  # as it will be, but for the tallies of the files in `fresh`
    named: list[str] = field(default_factory=list)  # tonight's responses and keys
    fresh: set[str] = field(default_factory=set)  # read tonight
    moved: dict[str, str] = field(default_factory=dict)  # new paths, and the old
    notes: list[str] = field(default_factory=list)
    rows: list[DataFrame] = field(default_factory=list)
    sides: list[Side] = field(default_factory=list)
    side_fingerprints: dict[str, str] = field(default_factory=dict)
    fields: set[str] = field(default_factory=set)  # that any of the rows have
    may_mark_right: bool = False


def reader_fingerprint() -> str:
    return fingerprint_of("ingest", "settings/inputs")


class Reader:
    def __init__(self, files: Files, settings: Settings, before: Ledger, accepted: Collection[str] = ()) -> None:
        self.files, self.settings, self.before, self.accepted = files, settings.input, before, accepted
        self.reading = Reading(before)
        self.covariates = [name for name in settings.paper.covariates if name not in tables.RESPONSES.names]
        sides = ((side_files.ROSTER, self.settings.roster), (side_files.TIMINGS, self.settings.timings))
        self.sides = [(role, layout, files.find(layout.files)) for role, layout in sides if layout]
        self.side_fingerprints = files.fingerprints([file for _, _, found in self.sides for file in found])
        self.marks = repr(KeyMarks.of(self.settings))
        self.entries = {
            path: replace(entry, retests=self.settings.retests, newer=self.settings.newer)
            for path, entry in before.files.items()
        }

    def read(self, responses: Sequence[str], keys: str | None, warehouse: str) -> Reading:
        key_files = self.files.find([keys] if keys else [])
        others = {file.path for file in key_files} | set(self.side_fingerprints)
        # The warehouse may lie in a folder that is named.
        named = [
            file
            for file in self.files.find(
                responses, warehouse and self.files.name(warehouse), may_wait=bool(self.entries)
            )
            if file.path not in others
        ]
        if not named and (not self.entries or (responses and not self.files.unfinished)):
            raise InputError("--responses: no file of responses is named, apart from keys and the warehouse. Name one.")
        reading = self.reading
        with ThreadPoolExecutor(1) as pool:  # reading the keys leaves cores idle
            taken = pool.submit(self.files.fingerprints, named)
            self._read_keys(self._changed(key_files, self.files.fingerprints(key_files), KEYS))
            fingerprints = taken.result()
        if changed := self._changed(named, fingerprints, RESPONSES):
            self._read_responses(changed, reading)
        reading.notes += note_on(self.files.unfinished, "not read, as the name is that of an unfinished or spare copy.")
        held = {entry.fingerprint for entry in self.entries.values()}
        reading.ledger = Ledger(self.entries, withdrawn=self.before.withdrawn - held)
        return reading

    def layout_of(self, path: str) -> tuple[ResponsesLayout, Role]:
        layout: ResponsesLayout = self.settings
        section = "input"
        for number, source in reversed(list(enumerate(self.settings.sources))):
            if any(
                fnmatchcase(f"/{path}".lower(), f"*/{pattern.removeprefix('./').strip('/')}".lower())
                for pattern in source.files
            ):
                layout, section = source, f"input.sources[{number + 1}]"
        return layout, role_of(layout, section, self.settings.roster is not None, self.covariates)

    def _changed(self, named: Sequence[InputFile], fingerprints: dict[str, str], role: str) -> list[InputFile]:
        """Enter the files of one role, and return those that have to be read, whether they were named or not."""
        reading = self.reading
        arrivals = recognise(named, fingerprints, self.before, role, lambda path: self._how(path, role), self.accepted)
        reading.notes += note_on(arrivals.copies, "not read, as another file has the same content.")
        reading.notes += note_on(arrivals.withdrawn, "not read, as it was withdrawn. --accept PATH loads it again.")
        reading.moved |= arrivals.moved
        for path in arrivals.moved.values():
            del self.entries[path]
        known, admitted = Ledger(dict(self.entries)), {file.path for file in arrivals.admitted}
        stale = {entry.file for entry in known.oldest_first(role) if _is_stale(entry, known)}
        stale |= self._under_other_keys(known, stale) if role == RESPONSES else set()
        again = self._again(stale - admitted - {*reading.named, *self.side_fingerprints})
        unnamed = [entry for entry in known.oldest_first(role) if entry.file not in admitted | stale]
        found = [*arrivals.admitted, *again, *self._read_by_other_code(unnamed)]
        fingerprints = (
            {entry.file: entry.fingerprint for entry in unnamed}
            | self.files.fingerprints(again)
            | {path: fingerprints[path] for path in admitted}
        )
        changed = [file for file in found if self._enter(file, role, fingerprints[file.path], file.path in stale)]
        reading.named += [file.path for file in found]
        reading.fresh |= {file.path for file in changed}
        return changed

    def _under_other_keys(self, known: Ledger, stale: Collection[str]) -> set[str]:
        """Files with a row per item whose keys have changed. If one is gone, the new keys score what was kept of it."""
        held = [entry for entry in known.oldest_first(RESPONSES) if entry.items_by and entry.file not in stale]
        now = {entry.file: new for entry in held if (new := known.under_its_keys(entry)) != entry}
        gone = {path: entry for path, entry in now.items() if not self.files.exists(path)}
        self.entries |= gone
        self.reading.notes += note_on(
            list(gone), "the new keys score its stored answers. It is gone, so the items that were set aside stay so."
        )
        return now.keys() - gone.keys()

    def _how(self, path: str, role: str) -> str:
        """Fingerprint of the settings and side files by which a file is read."""
        if role == KEYS:
            return digest([_dumped(self.settings.keys), self.marks])
        layout = _dumped(self.layout_of(path)[0], include=set(ResponsesLayout.model_fields))
        has_keys = any("key" in columns for columns in (layout["columns"], *layout["subjects"].values()))
        sides = [
            [_dumped(side, exclude={"files"}), sorted(self.side_fingerprints[file.path] for file in own)]
            for _, side, own in self.sides
        ]
        return digest([layout, list(layout["positions"]), self.covariates, sides, self.marks if has_keys else ""])

    def _enter(self, file: InputFile, role: str, fingerprint: str, is_stale: bool) -> bool:
        """Record the file, and say whether it has to be read."""
        first = self.before.files.get(self.reading.moved.get(file.path, file.path))
        # Touching or copying a file does not make it newer than its corrections.
        modified = first.modified if first and first.fingerprint in (fingerprint, "") else file.modified
        new = LoadedFile(file.path, role, fingerprint, modified, self._how(file.path, role), reader_fingerprint())
        new = replace(new, retests=self.settings.retests, newer=self.settings.newer)
        old = self.entries.get(file.path)
        unread = old and replace(old, item_order=None, items_by=None, item_rules=None, header=(), tallies=(), keys="[]")
        if not is_stale and unread == new:
            return False
        self.entries[file.path] = new
        return True

    def _read_by_other_code(self, unnamed: Sequence[LoadedFile]) -> list[InputFile]:
        """Those of them that are still there as they were, and for which tonight's settings are the same."""
        older = {entry.file: entry for entry in unnamed if entry.reader != reader_fingerprint()}
        alike = [path for path, entry in older.items() if entry.reading == self._how(path, entry.role)]
        found = self.files.find(filter(self.files.exists, alike), may_wait=True)
        intact = {
            path
            for path, now in self.files.fingerprints(found).items()
            if path in older and now == older[path].fingerprint
        }
        self.reading.notes += note_on(
            [path for path in older.keys() - intact if older[path].role == RESPONSES],
            "its rows stand as another version of scoreaudit read them. Name it in --responses to have it read again.",
        )
        return [file for file in found if file.path in intact]

    def _again(self, paths: Iterable[str]) -> list[InputFile]:
        """Files that were not named tonight, but whose stored rows cannot be trusted."""
        for path in paths:
            if not self.files.exists(path):
                cause = (
                    "its items have moved in the keys"
                    if self.entries[path].fingerprint
                    else "its loading was cut short"
                )
                raise InputError(
                    f"{path}: it must be read again, as {cause}, but it is gone. Put it back, or withdraw it."
                )
        return self.files.find(paths)

    def _read_keys(self, changed: Sequence[InputFile]) -> None:
        """Where a file's new content lacks the key of a test that is on file, that key is kept, at its old date."""
        for path, (keys, n_rows) in read_key_files(self.files, changed, self.settings).items():
            self.entries[path] = replace(
                self.entries[path], keys=key_store.to_json(keys), tallies=(Tally(None, None, n_rows),)
            )
            old = self.before.files.get(path)
            if old and old.fingerprint not in {entry.fingerprint for entry in self.entries.values()}:
                earlier = key_store.from_json(old.keys)
                if needed := (earlier.keys() & self.before.contributors.keys()) - keys.keys():
                    name = f"{path}{EARLIER_KEYS}{old.fingerprint[:12]}"
                    kept = key_store.to_json({test: earlier[test] for test in earlier if test in needed})
                    self.entries[name] = replace(
                        self.entries[path],
                        file=name,
                        fingerprint=old.fingerprint,
                        modified=old.modified,
                        keys=kept,
                        tallies=(),
                    )

    def _read_responses(self, changed: Sequence[InputFile], reading: Reading) -> None:
        pin_pieces(self.files.spark, changed)
        by_section: dict[str, list[InputFile]] = {}
        for file in changed:
            by_section.setdefault(self.layout_of(file.path)[1].section, []).append(file)
        batches = [
            batch for own in by_section.values() for batch in open_files(self.files, own, *self.layout_of(own[0].path))
        ]
        for path, header in {file.path: tuple(batch.header) for batch in batches for file in batch.files}.items():
            self.entries[path] = replace(self.entries[path], header=header)
        reading.side_fingerprints = self.side_fingerprints
        reading.sides = [side_files.read_side(self.files, found, layout, role) for role, layout, found in self.sides]
        implied = self._enter_implied_banks([batch for batch in batches if batch.header is trt.HEADER])
        keys = Ledger(dict(self.entries)).keys_as_given
        for batch in batches:
            layout, role = self.layout_of(batch.files[0].path)
            self._refuse_renamed_columns(batch, layout, role)
            rows = student_rows(batch, layout, keys)
            carried: Mapping[str, key_store.Keys] = implied
            right_or_wrong = _is_right_or_wrong(batch, layout, keys)
            if "answers" in rows.columns and (right_or_wrong or "key" in rows.columns):
                carried = keys_on_records(rows, self.settings, right_or_wrong)
            by_id = layout.item_columns == "by_id"
            for side in reading.sides:
                rows = side_files.joined(rows, side, keys, by_id)
            reading.fields |= {*rows.columns, *(["other_covariates"] if self.covariates else [])}
            reading.rows.append(standard(rows, self.covariates))
            reading.may_mark_right |= bool(layout.coding.right and not layout.coding.wrong)
            depends = names_its_items(batch, layout) or (by_id and self.settings.timings is not None)
            for file in batch.files:
                own = key_store.to_json(carried.get(file.path, {}))
                self.entries[file.path] = replace(
                    self.entries[file.path],
                    keys=own,
                    item_order="" if depends else None,
                    items_by=items_by(batch, layout),
                )

    def _enter_implied_banks(self, of_reports: Sequence[Batch]) -> dict[str, key_store.Keys]:
        implied: dict[str, key_store.Keys] = {}
        for batch in of_reports:
            keyed = Ledger(dict(self.entries)).stated_keys
            implied |= implied_banks(batch, self.layout_of(batch.files[0].path)[0], keyed)
        for path, banks in implied.items():
            self.entries[path] = replace(self.entries[path], keys=key_store.to_json(banks))
        return implied

    def _refuse_renamed_columns(self, batch: Batch, layout: ResponsesLayout, role: Role) -> None:
        """An optional column that has changed its name would otherwise pass for one that the file lacks."""
        path, binding = batch.files[0].path, batch.bindings[0]
        lacking = _lacking(binding, layout)
        unused = {plain(name): name for name in unused_columns(path, batch.header, layout, role)}
        entries = (*self.before.files.values(), *self.entries.values())
        siblings = {entry.header: entry.file for entry in entries if entry.reading == self.entries[path].reading}
        for header, other in siblings.items():
            theirs = [plain(name) for name in header]
            new = [name for name in unused if name not in theirs]
            for name in (name for name in lacking if plain(name) in theirs):
                swapped = len(new) == 1 and set(theirs) - set(map(plain, batch.header)) == {plain(name)}
                if likely := [column for column in new if swapped or re.search(_LIKELY_NAMES[name], column)]:
                    raise InputError(
                        f"{path}: header: there is no column '{name}', as {other} has, but there is a new one, "
                        f"'{unused[likely[0]]}'. Give this file a layout in [[input.sources]] "
                        f"that sets columns.{name} to "
                        'that column, or to "" if it has none.'
                    )


def _dumped(layout: Layout, **chosen: Any) -> dict[str, Any]:
    """Without newer settings at their defaults, so that older warehouses still know their files' layouts."""
    unset = (("time_unit", "seconds"), ("scaling", 1.0))
    return {name: value for name, value in layout.model_dump(**chosen).items() if (name, value) not in unset}


def unused_columns(path: str, header: Sequence[str], layout: ResponsesLayout, role: Role) -> list[str]:
    used = {
        place for binding in bind(path, header, layout, role) for places in binding.columns.values() for place in places
    }
    return [name for place, name in enumerate(header) if place not in used and name.strip()]


def overlooked_columns(path: str, header: Sequence[str], layout: ResponsesLayout, role: Role) -> list[str]:
    """Notes on unused columns that look like a field that the file lacks."""
    binding, unused = bind(path, header, layout, role)[0], unused_columns(path, header, layout, role)
    return [
        f"there is no {name}, and the column '{likely}' is not used. "
        f"If it holds that, name it in {role.section}.columns.{name}."
        for name in _lacking(binding, layout)
        for likely in [column for column in unused if re.search(_LIKELY_NAMES[name], plain(column))][:1]
    ]


def _lacking(binding: Binding, layout: ResponsesLayout) -> list[str]:
    has_points = "points" in binding or "points" in layout.columns
    unlikely = ("answers", None if has_points else "scale_score") if has_item_rows(binding, layout) else ("points",)
    return [name for name in _LIKELY_NAMES if name not in binding and name not in (*layout.columns, *unlikely)]


def _is_right_or_wrong(batch: Batch, layout: ResponsesLayout, keys: key_store.Keys) -> bool:
    """Whether the file's strings cannot name the options. Where there are only banks, there are no strings."""
    binding = batch.bindings[0]
    if not has_item_rows(binding, layout) or "answers" in binding or layout.coding.wrong:
        return bool(layout.coding.wrong)
    has_forms = not all(key_store.may_be_bank(items) for forms in keys.values() for items in forms.values())
    return "response" not in binding and (has_forms or "item_id" not in binding)


def _is_stale(entry: LoadedFile, known: Ledger) -> bool:
    moved = entry.item_order is not None and entry.item_order != known.under_its_keys(entry).item_order
    return entry.role == RESPONSES and (moved or not entry.fingerprint)
