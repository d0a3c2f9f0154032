"""Facts about Linux processes and the machine. It also runs in a library's environment."""
