"""Each folder here stores, times, checks and advises on one kind of data. workload.py finds its parts."""
