"""Users' files to the standard rows: formats, layouts, codings, keys and validation.

A file is opened (`readers`), its columns are bound to fields (`columns`), and its records become one row per student
and test (`shapes`). The keys are then applied (`marking`), and rows that claim one student are settled (`identity`).
"""
