"""What is worked out on request: research tables, trials of the detectors, and simulated states."""
