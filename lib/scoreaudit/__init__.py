"""Find tampered classrooms and copied answers in years of test data."""
