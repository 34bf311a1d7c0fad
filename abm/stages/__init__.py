"""The stages of a day."""
