"""What runs in a library's environment: the timed loop, conversions and questions to a plugin."""
