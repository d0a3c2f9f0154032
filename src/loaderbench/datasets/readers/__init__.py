"""A reader for each layout of data, behind the interface in base.py."""
