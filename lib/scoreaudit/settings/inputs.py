"""Settings that describe the input files."""

from scoreaudit.settings.base import Section


class InputSettings(Section):
    pass
