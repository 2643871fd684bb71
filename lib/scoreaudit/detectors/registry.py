"""The detectors, in the order in which they judge a test."""

from scoreaudit.detectors.answer_changes import CHANGES
from scoreaudit.detectors.base import Detector
from scoreaudit.detectors.classrooms import CLASSROOM_DESCRIPTIONS
from scoreaudit.detectors.clock import CLOCK
from scoreaudit.detectors.copying import COPYING
from scoreaudit.detectors.gains import GAINS
from scoreaudit.detectors.items import ITEM_DESCRIPTIONS
from scoreaudit.detectors.paper import PAPER
from scoreaudit.detectors.person_fit import PERSON_FITS
from scoreaudit.detectors.preknowledge import PREKNOWLEDGE_OF_ITEMS
from scoreaudit.detectors.tampering import TAMPERING
from scoreaudit.detectors.timing import TIMINGS
from scoreaudit.settings import Settings

DETECTORS: tuple[Detector, ...] = (
    CLASSROOM_DESCRIPTIONS,
    PAPER,
    CHANGES,  # adds to the tampering score before that is judged
    TAMPERING,
    COPYING,
    GAINS,
    PERSON_FITS,
    PREKNOWLEDGE_OF_ITEMS,
    TIMINGS,
    CLOCK,
    ITEM_DESCRIPTIONS,
)


def chosen_detectors(settings: Settings) -> list[Detector]:
    return [each for each in DETECTORS if each.name in settings.detectors or each is CLASSROOM_DESCRIPTIONS]
