"""Decide whether a stored result still counts, or must be made again."""
