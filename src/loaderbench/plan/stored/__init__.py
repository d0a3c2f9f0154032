"""Read what earlier runs and releases have stored."""
