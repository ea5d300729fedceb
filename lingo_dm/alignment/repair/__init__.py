"""Pairing such rows anew."""
