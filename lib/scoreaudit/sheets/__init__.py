"""One test in memory, without Spark: its students in a fixed order, their answers as arrays, and their histories."""
