"""A simulated state that tests online, in sessions: adaptively from a bank, or on a fixed form."""
