"""`footfall.calibrate`: jobs in, fitted markets and their reports out."""
