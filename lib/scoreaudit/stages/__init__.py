"""DataFrame in, DataFrame out: the steps of a run, on Spark."""
