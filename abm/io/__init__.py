"""Tables and YAML, in and out. None of it knows of markets."""
