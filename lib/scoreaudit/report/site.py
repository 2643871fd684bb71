"""What every page is rendered with."""

import base64
import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from scoreaudit.detectors.findings import LOW_SENSITIVITY
from scoreaudit.report import names, sensitivity, words
from scoreaudit.report.clusters import Cluster, find_clusters
from scoreaudit.report.contents import Contents
from scoreaudit.report.pseudonyms import Pseudonyms
from scoreaudit.report.shared_patterns import SharedPattern, find_shared_patterns
from scoreaudit.report.source import RoomId, Row, SessionId


@dataclass(frozen=True)
class Site:
    contents: Contents
    pseudonyms: Pseudonyms
    show_answers: bool = False

    @cached_property
    def clusters(self) -> list[Cluster]:
        return find_clusters(self.contents, self.pseudonyms)

    @cached_property
    def clusters_by_room(self) -> dict[RoomId, list[Cluster]]:
        by_room: dict[RoomId, list[Cluster]] = {}
        for cluster in self.clusters:
            for room in set(cluster.rooms):
                by_room.setdefault(room, []).append(cluster)
        return by_room

    @cached_property
    def shared_patterns(self) -> dict[tuple, SharedPattern]:
        return find_shared_patterns(self.contents)

    def link(self, finding: Row) -> str | None:
        """The path of a room's page, if it has one."""
        room = RoomId.of(finding)
        return names.room_path(room) if room in self.contents.has_page else None

    def session_link(self, row: Row) -> str | None:
        session = SessionId.of(row)
        return names.session_path(session) if session in self.contents.sessions else None

    def proctor(self, row: Row) -> str:
        """The pseudonym of a row's proctor, if it names one."""
        return self.pseudonyms.proctor(row["proctor_id"]) if row["proctor_id"] else ""

    def render(self, template: str, root: str = "../", **values: Any) -> str:
        shared: Row = {"district": self.contents.district, "show_answers": self.show_answers, "link": self.link}
        shared |= {"session_link": self.session_link, "proctor": self.proctor}
        shared |= {"has_sessions": not self.contents.tables["session_findings"].empty}
        return render(template, root=root, **({"run": self.contents.latest_run} | shared | values))


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
    )
    style, script = (
        files(__package__).joinpath("templates", name).read_text("utf-8") for name in ("style.css", "tables.js")
    )
    environment.globals.update(
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        names=names,
        words=words,
        sensitivity=sensitivity,
        low_below=LOW_SENSITIVITY,
    )
    environment.filters["thousands"] = "{:,.0f}".format
    return environment
