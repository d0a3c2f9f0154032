"""The typed config, its cells, and the plan that jobs follow."""
