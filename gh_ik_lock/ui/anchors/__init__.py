"""The buttons and the panel of anchors."""
