"""The figures and report.html. They are drawn from tables, and measure nothing."""
