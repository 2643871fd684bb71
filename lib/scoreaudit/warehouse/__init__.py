"""Table definitions, and the only reader and writer of the warehouse."""
