"""The buttons and the list of locks."""
