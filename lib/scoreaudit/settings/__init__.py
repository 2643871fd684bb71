"""One settings object, from a TOML file and KEY=VALUE overrides."""

import json
import re
import textwrap
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, ValidationError

from scoreaudit.errors import InputError
from scoreaudit.settings.analysis import CopyingSettings, PaperSettings, TamperingSettings
from scoreaudit.settings.base import CommaSeparated
from scoreaudit.settings.inputs import InputSettings
from scoreaudit.settings.research import ResearchSettings
from scoreaudit.settings.signals import SignalSettings

_WINDOWS_PATH = re.compile(r'^[^#\'\n]*"(?:[A-Za-z]:|[\w. -]+)\\(?![\\"]|u[0-9a-fA-F]{4})', re.MULTILINE)
DetectorName = Literal[
    "paper", "tampering", "copying", "gains", "changes", "person_fit", "preknowledge", "timing", "clock", "items"
]


class Settings(SignalSettings):
    detectors: Annotated[tuple[DetectorName, ...], CommaSeparated, Field(min_length=1)] = get_args(DetectorName)
    """The detectors to run, where the input allows."""
    scores: Literal["standardised", "reported"] = "standardised"
    """Compare years by z-scores within each test, or by the scores as reported."""
    seed: int = Field(0, ge=0)
    """Seed of every sample that is drawn."""
    references: Annotated[tuple[str, ...], CommaSeparated] = ()
    """Files that `scoreaudit reference` wrote. The tests that they cover are judged against them."""
    input: InputSettings = InputSettings()
    paper: PaperSettings = PaperSettings()
    tampering: TamperingSettings = TamperingSettings()
    copying: CopyingSettings = CopyingSettings()
    research: ResearchSettings = ResearchSettings()


def load_settings(config: Path | str | None = None, overrides: Sequence[str] = ()) -> Settings:
    return _validated(_read_toml(Path(config)) if config else {}, overrides, config)


def overridden(settings: Settings, overrides: Sequence[str]) -> Settings:
    return (
        _validated(settings.model_dump(mode="json", exclude_defaults=True), overrides, None) if overrides else settings
    )


def changed_settings(before: Any, after: Any, name: str = "") -> list[str]:
    """Each as `name: old -> new`. before, after: the settings as JSON."""
    if isinstance(before, dict) and isinstance(after, dict):
        return [
            line
            for key in before | after
            for line in changed_settings(before.get(key), after.get(key), f"{name}.{key}")
        ]
    return [] if before == after else [f"{name[1:]}: {_in_brief(before)} -> {_in_brief(after)}"]


def _in_brief(value: Any) -> str:
    value = value.get("files", value) if isinstance(value, dict) else value
    return "none" if value is None else textwrap.shorten(json.dumps(value, ensure_ascii=False), 200, placeholder="...")


def _validated(values: dict[str, Any], overrides: Sequence[str], config: Path | str | None) -> Settings:
    for override in overrides:
        _apply(override, values)
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(str(part) for part in problem["loc"])
        was_set = any(key.startswith(override.partition("=")[0].strip()) for override in overrides)
        cause = "there is no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
        place = "--set" if was_set or not config else config
        raise InputError(f"{place}: {key}: {cause}. docs/settings.md lists the settings and their values.") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if windows_path := _WINDOWS_PATH.search(text):
            raise InputError(
                f"{path}: line {text.count(chr(10), 0, windows_path.end()) + 1}: between double quotes, a backslash "
                "changes the next character. Write the path with /, or between single quotes."
            )
        return tomllib.loads(text)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot read the settings: {error}. Give a TOML file saved as UTF-8.") from None


def _apply(override: str, values: dict[str, Any]) -> None:
    key, equals, value = override.partition("=")
    if not equals:
        raise InputError(f"--set {override}: there is no '='. Write KEY=VALUE, such as copying.keep=all.")
    *sections, name = key.strip().split(".")
    for section in sections:
        values = values.setdefault(section, {})
        if not isinstance(values, dict):
            raise InputError(f"--set {key}: {section} is not a section. docs/settings.md lists the settings.")
    values[name] = value.strip()
