"""Turn records into tables and statistics. Nothing here measures."""
