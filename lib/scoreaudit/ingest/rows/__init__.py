"""Records of text, in any layout, as one standard row per student and test."""
