"""The steps of a preparation."""
