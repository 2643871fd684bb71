"""From the warehouse's tables to pages and spreadsheets. Only gathering.py uses Spark."""
