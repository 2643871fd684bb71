"""Sheets in, frames out, without Spark: one module per detector. registry.py lists them."""
