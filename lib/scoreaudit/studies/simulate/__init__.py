"""Simulated states, with planted cheating and the truth about it. See `frames.simulate_state`."""
