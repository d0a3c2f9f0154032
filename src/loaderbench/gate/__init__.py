"""Tell whether one version of a loader is slower than another, for `loaderbench gate`."""
