"""Locks whose skin rests on a surface or grips a prop: their digits, and their arcs."""
