import html
import os
import re

import pytest
from tests.report.browser import CHROMIUM, chromium
from tests.report.reading import ODD_ROOM, ODD_SCHOOL

from scoreaudit.report.names import room_path, school_path
from scoreaudit.report.public import write_public_report
from scoreaudit.report.source import RoomId

ROWS = "#findings-table tbody tr:visible"


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on the PATH")
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """A page that fails its test if it logs anything, or asks for more than the document that was opened."""
    page, trouble = browser.new_page(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("request", lambda request: request.resource_type == "document" or trouble.append(request.url))
    yield page
    page.close()
    assert trouble == []


def column(page, number):
    return page.locator(f"{ROWS} td:nth-child({number})").all_inner_texts()


def test_each_kind_of_page_opens_fits_and_prints(source, report, page, tmp_path):
    pages = [report.out / "index.html", report.out / "schools.html", write_public_report(source, tmp_path)]
    for path in [*pages, *(min((report.out / kind).iterdir()) for kind in ("rooms", "pairs", "schools"))]:
        page.goto(path.as_uri())
        assert page.get_by_text("A flag is a reason to look").is_visible()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert all(label.split()[0] in "▲◆◇○\N{EN DASH}" for label in page.locator(".status").all_text_contents())
    page.goto(min((report.out / "rooms").iterdir()).as_uri())
    assert 1 <= page.pdf().count(b"/Type /Page\n") <= 4


def test_every_link_leads_to_a_file_of_the_report(report):
    links = {
        (path.parent, html.unescape(link))
        for path in report.out.rglob("*.html")
        for link in re.findall(r'(?:href|src)="([^#"][^"]*)"', path.read_text("utf-8"))
    }
    reached = set()
    for folder, link in links:
        name, _, anchor = link.partition("#")
        reached.add(target := (folder / name).resolve())
        assert not anchor or f'id="{anchor}"' in target.read_text("utf-8")
    assert reached == {path.resolve() for path in report.out.rglob("[!.]*.*")}


def test_odd_names_show_as_typed_and_their_links_work(report, page):
    page.goto((report.out / "schools.html").as_uri())
    page.get_by_role("link", name=ODD_SCHOOL).click()
    assert page.url == (report.out / school_path(ODD_SCHOOL)).as_uri()
    page.locator(".chips a", has_text=ODD_ROOM).last.click()
    assert page.url == (report.out / room_path(RoomId(2023, 4, "math", ODD_SCHOOL, ODD_ROOM))).as_uri()
    assert page.inner_text("h1") == page.title() == f"Room {ODD_ROOM}, school {ODD_SCHOOL}"
    page.get_by_role("link", name="Overview").click()
    assert page.inner_text("h1") == "Test integrity report"


def test_findings_can_be_searched_and_sorted(report, page):
    page.goto((report.out / "index.html").as_uri())
    everything = page.locator("#findings-table tbody tr").count()
    assert page.locator(ROWS).count() == 20 < everything
    page.emulate_media(media="print")
    assert page.locator(ROWS).count() == everything
    page.emulate_media(media="screen")
    page.get_by_role("button", name=f"Show all {everything}").click()
    assert page.locator(ROWS).count() == everything

    page.locator("#findings-table").get_by_role("button", name="Year").click()
    assert column(page, 5) == sorted(column(page, 5)) and len(set(column(page, 5))) > 1
    for _ in range(2):
        page.locator("#findings-table").get_by_role("button", name="By chance").click()
    chances = page.locator(f"{ROWS} td:last-child").evaluate_all("cells => cells.map(cell => +cell.dataset.value)")
    assert chances == sorted(chances, reverse=True)

    page.get_by_role("searchbox").fill("COPYING west")
    assert set(column(page, 1)) == {"Copying"} and set(column(page, 2)) == {"west-district"}
    page.get_by_role("searchbox").fill("<b>a &")
    assert set(column(page, 4)) == {f"Room {ODD_ROOM}"}
    page.get_by_role("searchbox").fill("no such thing")
    assert page.get_by_text(f"0 of {everything} match").is_visible()


def test_without_scripts_the_whole_list_shows(report, browser):
    page = browser.new_page(java_script_enabled=False)
    page.goto((report.out / "index.html").as_uri())
    assert page.locator(ROWS).count() > 20
