"""Build the CSV tables of a results folder, and read them back."""
