"""Run the timed loop, conversions and questions to a plugin, inside a library's environment."""
