"""What a calibration and a batch return, and their reports."""
