"""The fit to weekly sales totals by store."""
