"""Footfall: an agent-based consumer-market simulator."""
