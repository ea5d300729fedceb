"""From encoded pairs to padded tensors.

Which pairs form which batch on which rank is a `plan`: a pure function of lengths, budget, mix, seed, epoch
and world size. So sharding is a column of the plan, and resuming is a `position` in it. Only `batch`,
`dataset`, `sampler` and `loader` import torch; the report plans the same batches without it.
"""
