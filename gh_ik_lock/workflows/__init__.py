"""Jobs that combine locks, bakes and posing."""
