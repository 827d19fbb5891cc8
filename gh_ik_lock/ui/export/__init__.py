"""The FBX button, and the hooks in Blender's glTF exporter."""
