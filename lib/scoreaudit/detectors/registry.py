"""The detectors, in the order in which they judge a test."""

from scoreaudit.detectors.base import Detector
from scoreaudit.detectors.classrooms import CLASSROOM_DESCRIPTIONS
from scoreaudit.detectors.copying import COPYING
from scoreaudit.detectors.paper import PAPER
from scoreaudit.detectors.tampering import TAMPERING
from scoreaudit.settings import Settings

DETECTORS: tuple[Detector, ...] = (
    CLASSROOM_DESCRIPTIONS,
    PAPER,
    TAMPERING,
    COPYING,
)


def chosen_detectors(settings: Settings) -> list[Detector]:
    return [each for each in DETECTORS if each.name in settings.detectors or each is CLASSROOM_DESCRIPTIONS]
