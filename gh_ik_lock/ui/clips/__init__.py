"""The buttons for a game's clips, and the table of Clean All Actions."""
