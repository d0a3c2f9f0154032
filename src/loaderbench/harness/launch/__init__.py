"""Start a process in a library's environment, watch it, and end all that it began."""
