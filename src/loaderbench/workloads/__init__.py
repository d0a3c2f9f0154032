"""Each folder here holds all that is particular to one kind of data. workload.py finds its parts."""
