"""These modules load a sample and make a batch. They are timed, and `advise` copies them as they are."""
