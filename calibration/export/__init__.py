"""A fit as a scenario, with its customers and shelves as they were on a given day."""
