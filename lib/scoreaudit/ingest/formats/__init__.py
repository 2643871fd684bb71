"""Files of any format as records of text."""
