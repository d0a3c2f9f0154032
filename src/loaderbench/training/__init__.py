"""use_loader.py builds on these modules. `loaderbench export` copies them as they are."""
