"""The maths, in NumPy alone and over all frames at once."""
