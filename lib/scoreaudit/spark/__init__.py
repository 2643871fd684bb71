"""Spark itself: starting it, and reaching files through it."""
