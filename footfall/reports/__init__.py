"""Results as people read them: sentences, sections, charts and folders."""
