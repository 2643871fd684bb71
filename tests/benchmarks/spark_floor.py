"""The least that any Spark job could take: read the CSV, pass it through an empty grouped UDF, write Delta."""

import sys

from scoreaudit.spark.launcher import local_spark

if __name__ == "__main__":
    source, target = sys.argv[1:]
    rows = local_spark().read.csv(source, header=True)
    unchanged = rows.groupBy("year", "grade", "subject").applyInPandas(lambda test: test, rows.schema)
    unchanged.write.format("delta").save(target)
