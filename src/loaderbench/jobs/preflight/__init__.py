"""Checks that stop a run before its first job."""
