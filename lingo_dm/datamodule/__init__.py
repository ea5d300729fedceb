"""The meeting with Lightning: its `hooks`, its `checkpoints`, its ranks, and its count of trained batches."""
