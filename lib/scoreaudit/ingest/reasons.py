"""Why a row is set aside."""

SENT_TWICE = "sent twice"
SUPERSEDED = "superseded"
RETEST = "retest"
VOIDED = "voided"
SENT_AGAIN = "report replaced by a later one"
ERASED = "erased"
SCORE_JOINED = "score joined to the answers"

CELLS = "wrong number of cells"
OPEN_QUOTE = "a quotation mark opens a cell and runs on over other rows"
UNREADABLE = "unreadable report"
ENCODING = "unreadable characters"
YEAR = "unknown year"
GRADE = "unknown grade"
SUBJECT = "unknown subject"
NO_STUDENT = "no student_id"
NO_SCHOOL = "no school_id"
ROUNDED_ID = "id in scientific notation"
ROUNDED_ANSWERS = "answers rounded as a number"
SHARED_ID = "id shared by several children"
SCORE = "score is not a number"
AMBIGUOUS_SCORE = "ambiguous score"
COUNT = "wrong_to_right is not a count"
ATTEMPT = "unknown attempt"
AMBIGUOUS_DATE = "ambiguous date of attempt"
VOID_FLAG = "unknown value of voided"
ITEM = "unknown item"
STRAY_ITEM = "item without a column"
TWO_ANSWERS = "two answers to one item"
POINTS = "points that the item cannot earn"
RESPONSE = "response is not an option of the item"
UNSCORED = "response with neither points nor a key"
DATE_ORDER = "answered_at has day and month the other way round"
SPLIT = "a newer file has other items of the same test"

NO_KEY = "no key"
LENGTH = "answers of wrong length"
MARK = "unknown mark in answers"
FIRST_ANSWERS = "first_answers do not fit the key"
SECONDS = "seconds of wrong length"
PARTS = "more sessions than the key has parts"

USED_ELSEWHERE = (SENT_TWICE, SUPERSEDED, RETEST, SCORE_JOINED, SPLIT)  # the student has another row
GAVE_WAY = (*USED_ELSEWHERE, VOIDED, SHARED_ID)
NEVER_PASSED = (STRAY_ITEM, OPEN_QUOTE, AMBIGUOUS_DATE, DATE_ORDER)  # one such row puts others in doubt

# These depend on the keys or on other rows, so a stored row is judged again whenever those change.
REVOCABLE = (*USED_ELSEWHERE, SHARED_ID, NO_KEY, LENGTH, MARK, FIRST_ANSWERS, SECONDS, PARTS)

# The reasons that make a row unusable. The others are harmless.
REMEDIES = {
    CELLS: "Give each row the header's columns, and put quotes around cells that hold the delimiter.",
    OPEN_QUOTE: "Close it.",
    UNREADABLE: "A folder's reports count as its lines, in order of name. Deliver these again, or take them out.",
    ENCODING: "Save the file as UTF-8, or set input.encoding.",
    YEAR: "Write years as 2024, 2023-24 or SY24, or translate them in input.values.year.",
    GRADE: "Write grades as 3, 03, 3rd or K, or translate them in input.values.grade.",
    SUBJECT: "Give each row a subject of at most 60 characters, or set input.constants.subject.",
    NO_STUDENT: "Give each row a student_id, or name the right column in input.columns.",
    NO_SCHOOL: "Give each row a school_id, name the right column in input.columns, or supply input.roster.",
    ROUNDED_ID: "A spreadsheet has rounded the ids. Export them again, as text.",
    ROUNDED_ANSWERS: "A spreadsheet keeps only 15 digits of a number. Export the answers again, as text.",
    SHARED_ID: "Give each child an id of their own. If these are retests, name the column in input.columns.attempt.",
    SCORE: "List the codes that stand for no score in input.no_score.",
    AMBIGUOUS_SCORE: 'Set input.decimal to "," if the comma is the decimal sign, or to "." if it marks thousands.',
    COUNT: "Give a whole number from 0, or leave the cell empty.",
    ATTEMPT: "Give a number or a date such as 2024-04-30, or translate the codes in input.values.attempt.",
    AMBIGUOUS_DATE: 'Set input.date_order to "mdy" if the month comes first, or to "dmy".',
    VOID_FLAG: 'Translate the codes to "yes" and "no" in input.values.voided.',
    ITEM: "Give each row an item_id that is spelt as in the key of its form; or a position from 1, and set "
    'input.columns.item_id = "".',
    STRAY_ITEM: 'Spell the key\'s item_id as the column is spelt, or set input.item_columns = "by_position".',
    TWO_ANSWERS: "Keep one row per student and item; or give each visit its answered_at; or name the column of "
    "attempts in input.columns.attempt.",
    SPLIT: "Deliver all of a student's items in one file. If these are retests, name the column in "
    "input.columns.attempt. If the newer file is right, withdraw this one.",
    POINTS: "Give whole points from 0 to the item's max_points in the key (double both if there are halves). "
    'Translate a code for no score to "" in input.values.points.',
    RESPONSE: "Declare what each mark means in input.coding, or correct the item's key.",
    UNSCORED: "Give the row its points, or the item a key or the status `dropped`.",
    DATE_ORDER: 'Set input.date_order to "dmy" if the day comes first, or to "mdy".',
    PARTS: "Say in a column `part` of the key which items were answered in which session.",
    NO_KEY: "Give --keys a key for this year, grade, subject and form.",
    LENGTH: 'Check the key and the form. If a space means a blank, set input.coding.blank = " ".',
    MARK: "Declare what each mark means in input.coding, or give the key's items their number of options.",
    FIRST_ANSWERS: "Code first_answers like answers, with one mark per item.",
    SECONDS: "Give one time per item, with 0 where it is unknown.",
}
