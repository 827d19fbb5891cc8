"""The constraints, drivers, strips and empties that play a lock without Python."""
