"""The button of Auto Lock Contacts."""
