"""Read facts about Linux processes and the machine. Workers use it, so it needs only the standard library."""
