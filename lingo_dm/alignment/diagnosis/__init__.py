"""Finding rows that are out of step."""
