"""A sample is a clip: some evenly spaced frames of a video, from a random start."""
