"""Lets the checked scripts start sooner. Collecting garbage takes a third of importing torch and exiting."""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
