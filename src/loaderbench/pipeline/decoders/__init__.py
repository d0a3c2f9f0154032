"""A decoder scales a part of an image to a square and mirrors it. It returns uint8 CHW pixels and the size.

It asks `choose` for the part, as left, top, right and bottom, given the image's width and height.
Its last arguments are those of `open_image`.
"""
