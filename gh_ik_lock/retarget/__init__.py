"""One figure's motion on another, with its contacts. Lengths are in each figure's leg lengths.

In motion Z is up, the floor is at zero, and a figure that faces as it was built faces -Y.
"""
