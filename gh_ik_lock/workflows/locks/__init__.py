"""Making, mending, baking and removing locks."""
