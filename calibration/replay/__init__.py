"""A log as a market: its split, its shelves as they were known, and its pass through the step loop."""
