"""The buttons and the panel of the posing controls."""
