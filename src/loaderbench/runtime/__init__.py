"""Building environments; starting, watching and ending library processes."""
