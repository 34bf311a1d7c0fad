"""A fit, and how well it explains purchases: by likelihood, by hit rate, or by weekly shares."""
