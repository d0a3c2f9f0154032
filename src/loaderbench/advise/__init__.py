"""`loaderbench advise` runs rounds of the workflow on a user's data, and recommends a loader."""
