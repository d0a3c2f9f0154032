"""Draw the figures and report.html from the tables. Nothing here measures."""
