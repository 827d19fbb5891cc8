"""Posing controls and pose packs."""
