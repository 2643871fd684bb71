"""What vendors call each field, likeliest first and without case or punctuation, and which column to take for it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from scoreaudit.ingest import limits
from scoreaudit.ingest.rows.columns import plain

_TEST = {
    "year": "schoolyear testyear academicyear adminyear examyear sy",
    "grade": "gradelevel testgrade testedgrade gradelevelwhenassessed gr",
    "subject": "contentarea content subj testsubject exam examcode",
    "form": "formid formcode booklet version",
}
_ITEM = {
    "item_id": "itemcode itemidentifier itemuin uin questionid accessionnumber accnum itemname itemkey",
    "position": "itemposition itemsequence sequence sequencenumber seq seqnum itemseq itemorder order deliveryorder "
    "presentationorder",
}
_STUDENT = {
    "student_id": "ssid stateid statestudentid studentidentifier studentnumber student examineeid candidateid "
    "candidate testtakerid registrationid sid id",
    "school_id": "schoolcode school campus campusid building schoolnumber testcenterid testcentreid testcenter "
    "testcentre centerid centreid centercode centrecode center centre siteid sitecode testsite site",
    "classroom_id": "classid classroom class room section group",
    "district_id": "districtcode district lea leaid",
    "teacher_id": "teachercode educatorid staffid",
    "session_id": "testsessionid sessioncode testsessioncode sittingid testsession sessionname sitting session",
    "proctor_id": "testadministratorid testadminid administratorid taid invigilatorid examinerid proctorcode proctor "
    "testadministrator testadmin administrator invigilator examiner",
    "scale_score": "scaledscore ss",
    "attempt": "attemptnumber opportunity",
    "voided": "void invalidated",
    "sex": "gender",
    "race": "ethnicity",
    "free_lunch": "frl frpl economicdisadvantagestatus",
    "accommodations": "accommodation accommodationcodes accommodationcode accomodations accoms accom",
    "language": "testlanguage languagecode homelanguage primarylanguage nativelanguage firstlanguage lang",
}
_STRINGS = {
    "answers": "responses response answer responsestring answerstring itemresponses",
    "first_answers": "initialresponses",
    "seconds": "",
    "scale_score": f"{_STUDENT['scale_score']} score",
}
_DURATIONS = (
    *("responsetime", "itemtime", "timeonitem", "timeontask", "timespent", "responseduration", "itemduration"),
    *("duration", "responselatency", "latency", "elapsedtime", "elapsed", "rt", "time"),
)
_SECONDS, _MILLISECONDS = ("seconds", "secs", "sec", "s"), ("milliseconds", "millis", "msec", "ms")
_TIMES = [name + joint + unit for unit in (*_SECONDS, *_MILLISECONDS) for name in _DURATIONS for joint in ("", "in")]
_ANSWER = {
    "response": "finalresponse studentresponse itemresponse candidateresponse responsevalue rawresponse lastresponse "
    "finalanswer studentanswer selectedoption answer resp responses answers",
    "points": "itemscore pointsearned earnedpoints itempoints scorepoints scoredresponse iscorrect",
    "first_response": "initialresponse originalresponse firstanswer initialanswer firstanswers initialresponses",
    "first_points": "firstscore initialscore firstitemscore initialpoints",
    "seconds": " ".join(["secs", *_TIMES, "milliseconds"]),
    "visits": "visitcount numvisits nvisits numberofvisits itemvisits pagevisits timesvisited viewcount",
    "answered_at": "responsetimestamp responsedatetime answertimestamp answerdatetime responsedate submittedat "
    "timestamp datetime",
}
_KEY = {
    "key": "answerkey correctanswer correctresponse correctoption scoringkey answer correct",
    "options": "numoptions numberofoptions noptions",
    "status": "itemstatus",
    "topic": "strand reportingcategory domain claim standard",
    "compromised": "",
    "part": "testpart",
    "max_points": "maxscore maximumscore maximumpoints pointspossible possiblepoints maxpts points scorepoints",
    "a": "irta aparam aparameter parama apar para discrimination slope",
    "b": "irtb bparam bparameter paramb bpar parb raschdifficulty difficulty location",
    "c": "irtc cparam cparameter paramc cpar parc guessing pseudoguessing lowerasymptote",
    "steps": "stepdifficulties stepparameters stepvalues",
}
# These mean one thing at one vendor and another at the next.
_ITEM_OR_POSITION = ("itemnumber", "itemnum", "itemno", "questionnumber", "item", "question")
_POINTS_OR_TOTAL = ("score", "rawscore", "correct")
_DOUBTS = {
    "session": "it must tell apart the sittings in a school, and not just number the parts of the test",
    "itemkey": "it must be the item's id, and not its right answer",
    "difficulty": "it must be the IRT parameter, and not the share who were right",
    "discrimination": "it must be the IRT parameter, and not a correlation",
}
_STEPS = re.compile(r"(irt|param)?(step|b)#")
FEWEST_ITEM_COLUMNS = 5
LEAST_MILLISECONDS = 1_000  # a typical item takes more than a second, and less than this many seconds
MOST_MILLISECONDS = 3_600_000  # more is a reading of some clock


def _listed(*tables: Mapping[str, str]) -> dict[str, list[str]]:
    return {name: [plain(name), *others.split()] for table in tables for name, others in table.items()}


OF_STRINGS, OF_ITEM_ROWS = _listed(_TEST, _STUDENT, _STRINGS), _listed(_TEST, _STUDENT, _ITEM, _ANSWER)
OF_KEYS = _listed(_TEST, _ITEM, _KEY)
KNOWN = {name for table in (OF_STRINGS, OF_ITEM_ROWS, OF_KEYS) for names in table.values() for name in names}
KNOWN |= {*_ITEM_OR_POSITION, *_POINTS_OR_TOTAL, *_DURATIONS}


@dataclass
class Guess:
    columns: dict[str, str] = field(default_factory=dict)  # by field
    doubts: dict[str, str] = field(default_factory=dict)  # by field, of columns that may be something else
    settings: list[str] = field(default_factory=list)  # lines for the layout's own section

    def take(self, name: str, column: str, doubt: str) -> None:
        if name not in self.columns:
            self.columns[name], self.doubts[name] = column, doubt


def pattern_of(column: str) -> str:
    return re.sub(r"\d+", "#", column.strip())


def holds_keys(header: Sequence[str]) -> bool:
    has_items = {"item_id", "key"} & _by_name(header, OF_KEYS).columns.keys() or _among(header, _ITEM_OR_POSITION)
    has_people = {"student_id", "school_id"} & _by_name(header, OF_STRINGS).columns.keys()
    return bool(has_items and not has_people)


def guess_responses(header: Sequence[str], cells: Mapping[str, Sequence[str]]) -> Guess:
    """cells: by column, those of a sample that are not empty."""
    guess = _with_item(_by_name(header, OF_ITEM_ROWS), header, cells)
    for column in _among(header, _POINTS_OR_TOTAL):
        if 0 <= max(_numbers(cells[column]), default=-1) <= limits.POINTS:
            guess.take("points", column, "taken for the item's score, as its values are small")
        elif plain(column) == "score" and _numbers(cells[column]):
            guess.take("scale_score", column, "taken for the score on the whole test, as its values are large")
    if {"item_id", "position"} & guess.columns.keys() and {"response", "points"} & guess.columns.keys():
        guess.settings.append('shape = "item"  # CHECK: a row per student and item')
        return _with_times(guess, header, cells)
    guess = _by_name(header, OF_STRINGS)
    [(longest, count)] = Counter(map(pattern_of, header)).most_common(1)
    if count >= FEWEST_ITEM_COLUMNS:
        guess.take("answers", longest, "")
    return guess


def guess_keys(header: Sequence[str], cells: Mapping[str, Sequence[str]]) -> Guess:
    guess = _with_item(_by_name(header, OF_KEYS), header, cells)
    for name in "abc":
        if (column := guess.columns.get(name)) and cells[column] and not _numbers(cells[column]):
            guess.columns[name], guess.doubts[name] = "", "the column of this name holds no numbers"
    series = dict.fromkeys(map(pattern_of, header))
    for pattern in (pattern for pattern in series if _STEPS.fullmatch(re.sub(r"[^\w#]|_", "", pattern.lower()))):
        guess.take("steps", pattern, "they must be step difficulties, and not offsets from b or graded thresholds")
    if guess.columns.get("a"):
        guess.settings.append("scaling = 1.0  # CHECK: 1.7 if the vendor's model has that constant")
    return guess


def _by_name(header: Sequence[str], table: Mapping[str, Sequence[str]]) -> Guess:
    guess = Guess()
    for name, usual in table.items():
        if found := _among(header, usual):
            others = f"or {', '.join(map(ascii, found[1:]))}" if found[1:] else ""
            guess.take(name, found[0], "; ".join(filter(None, [others, _DOUBTS.get(plain(found[0]))])))
    return guess


def _with_item(guess: Guess, header: Sequence[str], cells: Mapping[str, Sequence[str]]) -> Guess:
    for column in _among(header, _ITEM_OR_POSITION):
        numbers = _numbers(cells[column])
        if "position" not in guess.columns and min(numbers, default=0) == 1 and max(numbers) <= len(set(numbers)):
            guess.take("position", column, "it counts from 1; if it names the item, make it item_id")
        else:
            guess.take("item_id", column, "if it is only the order of the items, make it position")
    return guess


def _with_times(guess: Guess, header: Sequence[str], cells: Mapping[str, Sequence[str]]) -> Guess:
    for column in _among(header, _DURATIONS):
        if (numbers := _numbers(cells[column])) and median(numbers) < MOST_MILLISECONDS:
            guess.take("seconds", column, "")
        elif any(re.search(r"\d{4}.*\d:\d\d", cell) for cell in cells[column]):
            guess.take("answered_at", column, "taken for the time of the answer, as it holds dates")
    column = guess.columns.get("seconds", "")
    if column and plain(column) in _DURATIONS:
        typical = median([number for number in _numbers(cells[column]) if number > 0] or [0])
        unit = "milliseconds" if typical >= LEAST_MILLISECONDS else "seconds"
        guess.settings.append(f'time_unit = "{unit}"  # CHECK: the name gives no unit; a typical time is {typical:.2g}')
    elif plain(column).endswith(_MILLISECONDS):
        guess.settings.append('time_unit = "milliseconds"')
    if "visits" not in guess.columns and _among(header, ["numbervisits"]):
        guess.settings.append("# CHECK: numberVisits is not used. At Smarter Balanced it counts changes, not visits.")
    return guess


def _among(header: Sequence[str], names: Sequence[str]) -> list[str]:
    columns = {plain(column): column.strip() for column in header}
    return [columns[name] for name in dict.fromkeys(names) if name in columns]


def _numbers(cells: Sequence[str]) -> list[float]:
    """None, unless most of the cells are numbers."""
    found = [float(cell.replace(",", ".")) for cell in cells if re.fullmatch(r"-?(\d+[.,]?\d*|[.,]\d+)", cell)]
    return found if 2 * len(found) > len(cells) else []
