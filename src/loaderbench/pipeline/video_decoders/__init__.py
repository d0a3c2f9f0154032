"""A video decoder takes a file's path, the rising numbers of some frames, and a side in pixels.

It returns those frames upright and scaled to that square, as uint8 RGB of the shape (frames, side, side, 3).
Each uses one thread, since the DataLoader's workers already fill the cores.
"""
