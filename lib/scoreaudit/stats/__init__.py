"""Arrays in, arrays out: every formula, once. Imports neither pyspark nor pandas."""
