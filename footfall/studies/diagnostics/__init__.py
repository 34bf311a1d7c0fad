"""Signatures of exploration in an order log, after Schulz et al.'s (2019) study of Deliveroo."""
