"""When answers were given: hours and days, returns to a test, rooms in step, and bunched changes."""
