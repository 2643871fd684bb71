"""Write Smarter Balanced's reports, as its schema has them."""

from xml.sax.saxutils import escape, quoteattr

NAME, BIRTH = "Quillfeather", "2015-09-01"


def tag(name, inside="", /, **attributes):
    given = "".join(f" {key}={quoteattr(str(value))}" for key, value in attributes.items() if value is not None)
    return f"<{name}{given}>{inside}</{name}>\n"


def item(number, response="B", score=1, at="2025-04-14T09:10:00", inside="", **changes):
    attributes = {
        **{"position": number, "segmentId": "s", "bankKey": 200, "key": number, "operational": 1, "isSelected": 1},
        **{"format": "MC", "score": score, "adminDate": at, "numberVisits": 7, "responseDuration": 30.5},
        **{"mimeType": "text/plain", "pageNumber": number, "pageVisits": 2, "pageTime": 30500, "dropped": 0},
    }
    answer = "" if response is None else tag("Response", escape(response), date=at, type="value")
    return tag("Item", answer + inside, **attributes | changes)


def report(student, items, school="007", test=(), facts=(), inside="", **changes):
    def fact(name, value, kind="ExamineeAttribute", context="FINAL"):
        return tag(kind, context=context, name=name, value=value, contextDate="2025-04-14T09:00:00")

    known = {"StudentIdentifier": student, "LastOrSurname": NAME, "Birthdate": BIRTH, "GradeLevelWhenAssessed": "05"}
    examinee = [fact(name, value) for name, value in (known | dict(facts)).items()]
    examinee += [
        fact("SchoolId", school, "ExamineeRelationship"),
        fact("SchoolId", "earlier", "ExamineeRelationship", "INITIAL"),
        fact("DistrictId", "01", "ExamineeRelationship"),
    ]
    about = {"name": "n", "subject": "Math", "testId": "CAT-MATH-4", "mode": "online", "grade": "04"}
    about |= {"assessmentType": "Summative", "academicYear": 2025}
    opportunity = {"key": f"k{student}", "status": "scored", "opportunity": 1, "statusDate": "2025-04-20T12:00:00"}
    opportunity |= {"pauseCount": 0, "abnormalStarts": 0, "taId": "t1", "taName": NAME, "sessionId": "BLUE-1"}
    score = tag("Score", measureOf="Overall", measureLabel="ScaleScore", value=2450, standardError=20)
    claim = tag("Score", measureOf="1", measureLabel="ScaleScore", value=2000, standardError=50)
    return tag(
        "TDSReport",
        tag("Test", **about | dict(test))
        + tag("Examinee", "".join(examinee), key=1)
        + tag("Opportunity", inside + score + claim + "".join(items), **opportunity | changes)
        + tag("Comment", NAME, context="GlobalNotes", itemPosition="", date="2025-04-14T09:00:00"),
    )
