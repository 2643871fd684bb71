"""Write a whole report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from scoreaudit.report.contents import gather_contents
from scoreaudit.report.exports import write_exports
from scoreaudit.report.folder import rewriting
from scoreaudit.report.gathering import WarehouseSource
from scoreaudit.report.names import room_path, school_path, session_path
from scoreaudit.report.pages.cluster import cluster_page
from scoreaudit.report.pages.overview import overview_page
from scoreaudit.report.pages.room import room_page
from scoreaudit.report.pages.school import school_ids, school_page, schools_page
from scoreaudit.report.pages.session import session_page
from scoreaudit.report.pseudonyms import PrivateFolder
from scoreaudit.report.site import Site


@dataclass(frozen=True)
class Written:
    index: Path
    crosswalk: Path
    n_rooms: int
    n_clusters: int
    n_schools: int
    n_sessions: int


def write_report(
    source: WarehouseSource,
    out: Path,
    private: Path | None = None,
    district: str | None = None,
    rooms: Sequence[str] = (),
    show_answers: bool = False,
) -> Written:
    """private: the folder of the pseudonym key and the crosswalk. rooms: those to show even if not flagged."""
    secrets = PrivateFolder(private, out)
    contents = gather_contents(source, district, rooms)
    site = Site(contents, secrets.pseudonyms(), show_answers)
    with rewriting(out) as draft:
        for path, page in _pages(site):
            (draft / path).parent.mkdir(exist_ok=True)
            (draft / path).write_text(page, "utf-8")
        write_exports(site, draft)
    secrets.save_crosswalk(site.pseudonyms)
    counts = len(contents.shown), len(site.clusters), len(school_ids(contents)), len(contents.sessions)
    return Written(out.resolve() / "index.html", secrets.crosswalk, *counts)


def _pages(site: Site) -> Iterator[tuple[str, str]]:
    yield "index.html", overview_page(site)
    yield "schools.html", schools_page(site)
    for room in site.contents.shown:
        yield room_path(room), room_page(site, room)
    for session in site.contents.sessions:
        yield session_path(session), session_page(site, session)
    for cluster in site.clusters:
        yield cluster.path, cluster_page(site, cluster)
    for school_id in school_ids(site.contents):
        yield school_path(school_id), school_page(site, school_id)
