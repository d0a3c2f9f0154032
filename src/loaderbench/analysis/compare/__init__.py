"""Compare two results folders, for `loaderbench compare`."""
