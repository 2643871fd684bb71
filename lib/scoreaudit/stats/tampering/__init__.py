"""The tampering score: the log likelihood ratio of tampering, of any pattern, to an honest room, however unusual."""
