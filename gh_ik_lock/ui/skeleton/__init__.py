"""The Skeleton panel and its corrections."""
