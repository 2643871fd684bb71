"""How alike two students' answers are."""
