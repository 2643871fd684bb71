"""A state's references, as a district's warehouse keeps them."""

from scoreaudit.warehouse.schema import BYTES, TEST_COLUMNS, TEXT, Column, Table

LOADED_REFERENCES = Table(
    "loaded_references",
    "test that a file in the setting `references` covers",
    (
        *TEST_COLUMNS,
        Column("file", TEXT, "The file's path."),
        Column("fingerprint", TEXT, "Of the test's reference."),
        Column("content", BYTES, "The test's row of the file, as an Arrow stream."),
    ),
)
