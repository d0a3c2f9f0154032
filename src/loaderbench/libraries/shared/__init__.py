"""Adapters share the code in this folder."""
