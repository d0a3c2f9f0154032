"""The rules on batches of tokens. Each file is named after its kind, and has a `check(text)`."""
