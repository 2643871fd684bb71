"""Signs that answers or scores were recorded wrongly. They use no fitted model, which the fault would bend."""
