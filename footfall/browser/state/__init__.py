"""What one browser tab knows, and what its controls do."""
