"""Which pairs are unfit."""
