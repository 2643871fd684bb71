"""One file, a `TDSReport`, as the default fields of a student and of each item. Nothing else in it is kept."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from scoreaudit.ingest import limits
from scoreaudit.ingest.formats.trt.responses import short_response

STUDENT = (
    *("year", "grade", "subject", "student_id", "school_id", "district_id", "scale_score", "attempt", "voided"),
    *("sex", "race", "free_lunch", "accommodations", "language"),
)
ITEM = ("item_id", "position", "response", "points", "seconds", "visits", "answered_at", "session_id", "proctor_id")
BANK = ("item_type", "max_points", "topic")
LONGEST_BREAK = timedelta(minutes=20)  # the format's grace period; after a longer pause, the session may be another
_RACES = {
    "hispanicorlatinoethnicity": "hispanic",  # first, as in federal reporting
    "demographicracetwoormoreraces": "two or more",
    "americanindianoralaskanative": "american indian",
    "filipino": "filipino",
    "asian": "asian",
    "blackorafricanamerican": "black",
    "nativehawaiianorotherpacificislander": "pacific islander",
    "white": "white",
}
# A report also lists the tools that everybody has, and those that are off.
_SUPPORT = re.compile(
    r"NEA_\w+|NEDS_\w+|ESN|ENU-Braille|TDS_(?:(?:ASL|ClosedCap|ILG|Masking|PM|SLM)1|PS_L[1-9]|CC[A-Z]\w+"
    r"|(?:BT|PoD|PoDCC)_\w+|TTS_(?:Item|Stim)\w*|WL_(?!Glossary)\w+)"
)


class Unreadable(Exception):
    """Its text quotes nothing from the file."""


def read_report(content: bytes, encoding: str | None = None) -> dict[str, Any]:
    """The fields of STUDENT, `status_date`, and `items`, each with the fields of ITEM and BANK. All are text."""
    root = _parsed(content, encoding)
    test, examinee, opportunity = (root.find(name) for name in ("test", "examinee", "opportunity"))
    if root.tag != "tdsreport" or test is None or examinee is None or opportunity is None:
        raise Unreadable("not a TDSReport with a Test, an Examinee and an Opportunity")
    final_last = sorted(examinee, key=lambda fact: _word(fact, "context") == "final")
    facts = {_word(fact, "name"): value for fact in final_last if (value := fact.get("value"))}
    scores = {(_word(s, "measureof"), _word(s, "measurelabel")): s.get("value") for s in opportunity.findall("score")}
    features = opportunity.findall("accommodation")
    codes = {code for own in features for code in re.split(r"[&;|, ]+", re.sub(r"\(.*", "", own.get("code", "")))}
    grade, status_date = test.get("grade", ""), _moment(opportunity.get("statusdate"))
    return {
        "year": test.get("academicyear"),
        "grade": grade if grade.isalnum() else facts.get("gradelevelwhenassessed") or facts.get("grade", grade),
        "subject": _subject(test),
        "student_id": facts.get("studentidentifier") or facts.get("ssid") or facts.get("alternatessid"),
        "school_id": facts.get("schoolid") or facts.get("responsibleinstitutionidentifier"),
        "district_id": facts.get("districtid") or facts.get("responsibledistrictidentifier"),
        "scale_score": scores.get(("overall", "scalescore")),
        "attempt": opportunity.get("opportunity"),
        "voided": "yes" if _is_void(examinee, opportunity) else "no",
        "sex": facts.get("sex") or facts.get("gender"),
        "race": next((race for flag, race in _RACES.items() if facts.get(flag, "").lower() in ("yes", "y")), None),
        "free_lunch": facts.get("economicdisadvantagestatus"),
        "accommodations": ";".join(sorted(filter(_SUPPORT.fullmatch, codes))) or None,
        "language": facts.get("languagecode"),
        "status_date": status_date and status_date.isoformat(),
        "items": _items(opportunity),
    }


def _parsed(content: bytes, encoding: str | None) -> Element:
    """Names lose their prefix and their case, on which the schema and the specification disagree."""

    def bare(name: str) -> str:
        return name.rpartition(":")[2].lower()

    def refuse(*_: object) -> None:
        raise Unreadable("it has a DOCTYPE, which is never read")

    tree, parser = TreeBuilder(), expat.ParserCreate(encoding)
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = refuse  # without one, no entity can be declared
    parser.StartElementHandler = lambda tag, given: tree.start(
        bare(tag), {k.lower(): v.strip() for k, v in given.items()}
    )
    parser.EndElementHandler = lambda tag: tree.end(bare(tag))
    parser.CharacterDataHandler = tree.data
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        raise Unreadable(f"{expat.ErrorString(error.code)}, at its line {error.lineno:,}") from None
    except (LookupError, ValueError):
        raise Unreadable("it declares an encoding that cannot be read") from None
    return tree.close()


def _subject(test: Element) -> str:
    """An interim and a performance task are tests of their own, or they would pass for retakes of the main one."""
    subject, name = test.get("subject", ""), test.get("testid", "")
    if _word(test, "assessmenttype") not in ("summative", ""):
        return name[-limits.SUBJECT_LENGTH :]
    is_task = {"pt", "perf"} & set(re.split(r"[\W_]+", name.lower()))
    return f"{subject} pt" if subject and is_task else subject


def _is_void(examinee: Element, opportunity: Element) -> bool:
    return (
        _word(opportunity, "status") in ("invalidated", "reset")
        or _word(opportunity, "validity") == "invalid"
        or _word(opportunity, "administrationcondition") == "in"
        or _is_set(examinee, "isdemo")
        or examinee.get("key", "").startswith("-")  # the delivery system's own trials
    )


def _items(opportunity: Element) -> list[dict[str, str | None]]:
    listed = opportunity.findall("item")
    on_page = Counter(item.get("pagenumber") for item in listed)
    moments = [_answered_at(item) or _moment(item.get("admindate")) for item in listed]
    since = _last_sitting(opportunity, list(filter(None, moments)))
    sitting = {"session_id": opportunity.get("sessionid"), "proctor_id": opportunity.get("taid")}
    return [
        _item(item, on_page[item.get("pagenumber")]) | (sitting if (moment or datetime.min) >= since else {})
        for item, moment in zip(listed, moments, strict=True)
        if _counts(item)
    ]


def _counts(item: Element) -> bool:
    """Items are fetched ahead, so a report may list some that the student never saw."""
    is_unseen = item.get("pagevisits") == "0" and not _is_set(item, "isselected") and item.find("response") is None
    is_question = _word(item, "format") not in ("tut", "wordlist", "stimulus")
    return is_question and _is_set(item, "operational", "1") and not _is_set(item, "dropped") and not is_unseen


def _item(item: Element, n_on_page: int) -> dict[str, str | None]:
    kind, score, moment = item.get("format", "").upper(), item.get("score"), _answered_at(item)
    response, scoring = item.find("response"), item.find("scoreinfo")
    is_selected = _is_set(item, "isselected", "1")
    is_pending = _word(item, "scorestatus") in ("notscored", "scoringerror", "waitingformachinescore")
    # A response without its score would be taken for a wrong one.
    is_scored = is_selected and not is_pending and bool(score) and _number(score) >= 0
    text = response.text if is_scored and response is not None and _word(response, "type") != "reference" else None
    seconds = _number(item.get("responseduration")) or _number(item.get("pagetime")) / 1000 / n_on_page
    most = _number(None if scoring is None else scoring.get("maxscore"))
    return {
        "item_id": item.get("key") and "-".join(filter(None, [item.get("bankkey"), item.get("key")])),
        "position": item.get("position"),
        "response": text and short_response(kind, text.strip()),
        "points": score if is_scored else None,
        "seconds": f"{seconds:.4f}" if seconds > 0 else None,
        # Not numberVisits, which counts the changes to the response.
        "visits": item.get("pagevisits") if _number(item.get("pagevisits")) > 0 else None,
        "answered_at": moment.isoformat() if moment and is_selected else None,
        "item_type": kind,
        "max_points": f"{most:g}" if most > 0 else None,
        "topic": item.get("strand"),
    }


def _last_sitting(opportunity: Element, moments: Sequence[datetime]) -> datetime:
    """When the last sitting began. A report names one session and proctor, who cannot answer for earlier ones."""
    was_paused = any(_number(opportunity.get(count)) for count in ("pausecount", "abnormalstarts"))
    is_handed_in = not opportunity.get("dateforcecompleted") and _word(opportunity, "status") != "expired"
    end = _moment(opportunity.get("datecompleted")) if is_handed_in else None
    ordered = sorted([*moments, *([end] if end else [])])
    breaks = (
        later
        for earlier, later in pairwise(ordered)
        if earlier.date() != later.date() or (was_paused and later - earlier > LONGEST_BREAK)
    )
    return max(breaks, default=datetime.min)


def _answered_at(item: Element) -> datetime | None:
    response = item.find("response")
    return None if response is None else _moment(response.get("date"))


def _moment(text: str | None) -> datetime | None:
    """The clock as it is written, whatever its offset. A bare date says nothing of the hour."""
    try:
        return datetime.fromisoformat(text).replace(tzinfo=None) if text and ":" in text else None
    except ValueError:
        return None


def _number(text: str | None) -> float:
    try:
        return float(text or 0)
    except ValueError:
        return 0


def _word(element: Element, name: str) -> str:
    return element.get(name, "").lower()


def _is_set(element: Element, name: str, default: str = "0") -> bool:
    return element.get(name, default).lower() in ("1", "true")
