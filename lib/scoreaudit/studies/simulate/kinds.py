"""Every kind of room that is planted through `Room`, by name."""

from scoreaudit.studies.simulate import cheats, held_out, unforeseen, unusual
from scoreaudit.studies.simulate.room import Kind

SHARED_LEAK, EARLY_TOPIC = "shared_leak", "early_topic"  # these mean something only in many rooms at once
ALL_CHEATS = cheats.CHEATS | held_out.CHEATS | unforeseen.CHEATS
ALL_UNUSUAL = unusual.UNUSUAL | held_out.UNUSUAL
KINDS = {
    **ALL_CHEATS,
    **ALL_UNUSUAL,
    SHARED_LEAK: Kind(cheats.shared_leak, cheating=True),
    EARLY_TOPIC: Kind(unusual.early_topic, lasting=0.5),
}
