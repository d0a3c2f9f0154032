"""The rules on what any loader's samples hold. Each file is named after its kind, and has a `check(case)`."""
