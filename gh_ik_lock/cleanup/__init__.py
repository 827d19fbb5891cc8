"""Contacts and foot planting, in NumPy alone."""
