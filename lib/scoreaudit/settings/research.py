"""Settings of the prevalence estimates and the regressions."""

from scoreaudit.settings.base import Section


class ResearchSettings(Section):
    pass
