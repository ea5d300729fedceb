"""From encoded pairs to padded tensors."""
