"""What is measured of a sentence."""
