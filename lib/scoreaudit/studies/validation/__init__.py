"""Catch and false-alarm rates on the user's own data, by shuffling and planting (Jacob & Levitt 2003, V.A)."""
