"""DataFrame in, DataFrame out. `pipeline/steps.py` says which tables each stage reads and writes."""
