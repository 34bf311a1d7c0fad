"""Calibrating on weekly sales totals, which name no customers."""
