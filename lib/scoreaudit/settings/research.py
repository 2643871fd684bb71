"""Settings of the prevalence estimates."""

from pydantic import Field

from scoreaudit.settings.base import Section


class ResearchSettings(Section):
    replicates: int = Field(400, ge=100, le=10_000)
    """Bootstrap replicates behind each interval of `prevalence`."""
    min_schools: int = Field(10, ge=2)
    """An estimate from fewer schools has no interval."""
