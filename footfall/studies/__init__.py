"""Questions put to a market. Each study has a module that computes, and one that reports."""
