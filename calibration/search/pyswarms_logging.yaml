# Asks the logging module to change nothing.
version: 1
incremental: true
