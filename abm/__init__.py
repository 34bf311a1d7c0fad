"""The market: products, consumers, the terms of their utility, and the loop that steps them."""
