"""What a run prints before, while and after its jobs run."""
