"""Where learners live: what products really give."""
