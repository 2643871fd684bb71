"""From the warehouse's tables to pages and spreadsheets. Nothing here uses Spark: a `Source` brings the rows."""
