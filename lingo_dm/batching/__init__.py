"""From encoded pairs to padded tensors."""

from lingo_dm.batching.batch import Batch
from lingo_dm.batching.dataset import NMTDataset, collate_fn
from lingo_dm.batching.sampler import BucketBatchSampler

__all__ = ["Batch", "BucketBatchSampler", "NMTDataset", "collate_fn"]
