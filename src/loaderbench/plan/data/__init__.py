"""Decide which samples a data set's files stand for."""
