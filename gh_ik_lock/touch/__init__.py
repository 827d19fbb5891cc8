"""How a hand or a foot lies on a surface, gets there, and closes round a prop. NumPy only."""
