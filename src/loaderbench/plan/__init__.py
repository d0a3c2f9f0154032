"""Decides what to measure, and what each result is named."""
