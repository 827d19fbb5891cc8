"""Live locks: how they are stored, made, found, edited and removed."""
