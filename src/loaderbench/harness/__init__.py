"""Build environments, and start, watch and check workers. This is the host's side of a worker."""
