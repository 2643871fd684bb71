"""What one student's answers and times show."""
