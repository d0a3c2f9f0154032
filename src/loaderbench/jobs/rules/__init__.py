"""The work that each rule of the workflow does."""
