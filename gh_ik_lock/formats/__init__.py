"""Animation files, read and written through Blender's own importers and exporters."""
