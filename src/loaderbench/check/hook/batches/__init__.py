"""Look into the batches that a rank gets. These modules import torch, so they are loaded after it."""
