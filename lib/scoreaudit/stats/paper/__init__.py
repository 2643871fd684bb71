"""Jacob & Levitt's item model, measures and prevalence."""
