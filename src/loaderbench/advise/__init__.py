"""Plans rounds of the workflow on a user's data, and picks a loader."""
