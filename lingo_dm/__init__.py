"""The data layer for machine translation on PyTorch Lightning.

Names load on first use, so that the commands that need no torch start without it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lingo_dm.alignment import Bead as Bead
    from lingo_dm.alignment import align_documents as align_documents
    from lingo_dm.alignment import align_one_to_one as align_one_to_one
    from lingo_dm.alignment import diagnose_alignment as diagnose_alignment
    from lingo_dm.alignment import shuffle_target_side as shuffle_target_side
    from lingo_dm.alignment.scoring import score_pairs as score_pairs
    from lingo_dm.batching.batch import Batch as Batch
    from lingo_dm.batching.dataset import NMTDataset as NMTDataset
    from lingo_dm.batching.dataset import collate_fn as collate_fn
    from lingo_dm.batching.sampler import BucketBatchSampler as BucketBatchSampler
    from lingo_dm.cleaning.options import CleaningOptions as CleaningOptions
    from lingo_dm.cleaning.pair_filter import PairFilter as PairFilter
    from lingo_dm.core.errors import LingoError as LingoError
    from lingo_dm.core.errors import LingoWarning as LingoWarning
    from lingo_dm.datamodule.checkpoints import CarriesVocabs as CarriesVocabs
    from lingo_dm.datamodule.hooks import NMTDataModule as NMTDataModule
    from lingo_dm.sources import Corpus as Corpus
    from lingo_dm.sources import DataSource as DataSource
    from lingo_dm.sources import load_data as load_data
    from lingo_dm.sources import parallel_txt_to_dataframe as parallel_txt_to_dataframe
    from lingo_dm.sources import save_data as save_data
    from lingo_dm.vocab import Frame as Frame
    from lingo_dm.vocab import Framing as Framing
    from lingo_dm.vocab import PretrainedOptions as PretrainedOptions
    from lingo_dm.vocab import Vocab as Vocab
    from lingo_dm.vocab import VocabOptions as VocabOptions

_EXPORTS = {
    "alignment": "Bead align_documents align_one_to_one diagnose_alignment shuffle_target_side",
    "batching.batch": "Batch",
    "batching.dataset": "NMTDataset collate_fn",
    "batching.sampler": "BucketBatchSampler",
    "cleaning.options": "CleaningOptions",
    "cleaning.pair_filter": "PairFilter",
    "alignment.scoring": "score_pairs",
    "datamodule.checkpoints": "CarriesVocabs",
    "datamodule.hooks": "NMTDataModule",
    "core.errors": "LingoError LingoWarning",
    "sources": "Corpus DataSource load_data parallel_txt_to_dataframe save_data",
    "vocab": "Frame Framing PretrainedOptions Vocab VocabOptions",
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'lingo_dm' has no attribute {name!r}")
    return getattr(import_module(f"lingo_dm.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
