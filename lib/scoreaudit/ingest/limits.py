"""Past these, input is refused."""

ITEMS_PER_FORM = 2_000
ITEMS_PER_BANK = 20_000
OPTIONS = 26
POINTS = 20  # of one item
PARTS = 20
STUDENTS_PER_ROOM = 10_000  # with answers, since every pair of them is compared
LINE_LENGTH = 100_000
SUBJECT_LENGTH = 60  # a subject names a folder
TESTS = 2_000
KEY_ROWS = 1_000_000
WHOLE_FILE_BYTES = 500_000_000  # of a format that only the driver can read
