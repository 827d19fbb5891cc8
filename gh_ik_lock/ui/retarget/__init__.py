"""Retarget, and its map of the bones."""
