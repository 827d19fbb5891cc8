"""Exports that look like the viewport while locks are live."""
