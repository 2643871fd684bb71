"""The tables of Jacob & Levitt (2003), from pandas frames with a row per test and room."""
