"""Time the passes from the host, and record their costs and whatever disturbed them."""
