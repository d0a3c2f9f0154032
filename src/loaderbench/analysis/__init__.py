"""Records to tables and statistics. Nothing here measures."""
