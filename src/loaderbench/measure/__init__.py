"""The timed loop, its consumers, and the checks on what was delivered."""
