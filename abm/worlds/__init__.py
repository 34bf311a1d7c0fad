"""Where learners live: what products really give, and when and where they can be ordered."""
