"""Locks drawn over the 3D view and the timeline."""
