"""Smarter Balanced's Test Results Transmission XML: a small file for each student and test."""
