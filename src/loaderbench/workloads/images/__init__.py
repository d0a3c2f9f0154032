"""A sample is an image with a class or with boxes, which is decoded, cropped and flipped."""
