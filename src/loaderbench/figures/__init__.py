"""Plots. They read records and never measure."""
