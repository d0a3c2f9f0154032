"""The config: its typed models, how files merge, and its experiments as cells."""
