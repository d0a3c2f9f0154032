"""Turn raw timings into speeds, intervals and verdicts."""
