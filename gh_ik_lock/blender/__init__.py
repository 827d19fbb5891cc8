"""Thin helpers over Blender: versions, curves, NLA, sampling and files."""
