"""One module for each table of the performance page, each with a `run(settings)`."""
