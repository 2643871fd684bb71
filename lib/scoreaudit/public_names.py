"""The modules that the manual and the notebooks name. These names stay, wherever the code moves."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

HOMES = {
    "simulate": "studies.simulate",
    "simulate.frames": "studies.simulate.frames",
    "simulate.online": "studies.simulate.online",
    "simulate.online.frames": "studies.simulate.online.frames",
    "simulate.online.state": "studies.simulate.online.state",
    "simulate.state": "studies.simulate.state",
    "stages.evidence": "report.gathering",
    "stages.research_tables": "studies.research.gathering",
    "stats.copy_score": "stats.copying.score",
    "stats.irt_options": "stats.irt.options",
    "stats.irt_posterior": "stats.irt.posterior",
    "stats.item_logit": "stats.paper.item_logit",
    "stats.number_wrong": "stats.copying.number_wrong",
    "stats.number_wrong_groups": "stats.copying.number_wrong_groups",
    "stats.paper_measures": "stats.paper.measures",
    "stats.similarity": "stats.copying.similarity",
}


class PublicNames:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        is_ours = name.startswith("scoreaudit.") and name.removeprefix("scoreaudit.") in HOMES
        return ModuleSpec(name, self) if is_ours else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(f"scoreaudit.{HOMES[module.__name__.partition('.')[2]]}")
