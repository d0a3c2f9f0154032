"""The host's side of a worker: it builds environments, and starts, watches and checks workers."""
