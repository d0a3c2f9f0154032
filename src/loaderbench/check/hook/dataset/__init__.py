"""Examine a loader's data set in a fork of the rank. These modules import torch, so they load after it."""
