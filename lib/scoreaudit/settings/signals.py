"""Settings of the detectors for answer changes, gains, person fit, preknowledge and timing."""

from scoreaudit.settings.base import Section


class SignalSettings(Section):
    pass
