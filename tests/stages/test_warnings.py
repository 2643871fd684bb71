import numpy as np
import pytest


def test_an_overflow_fails_a_test_here_and_in_a_worker(spark):
    def overflow(batches):
        np.exp(np.float32(1000))
        yield from batches

    with pytest.raises(RuntimeWarning, match="overflow"):
        list(overflow([]))
    with pytest.raises(Exception, match="RuntimeWarning: overflow"):
        spark.range(1, numPartitions=1).mapInArrow(overflow, "id long").collect()
