"""Where pairs come from. A `DataSource` yields them in chunks, and a `Corpus` is the one for files.

Users' code is run, not inspected: a source of their own runs at each preparation, and what follows is
cached by the pairs that it gave. Only a source that can name its output beforehand, by a `fingerprint`,
is skipped: a `Corpus` by its files, another by its `cache_version`.
"""

from lingo_dm.sources.base import DataSource
from lingo_dm.sources.corpus import Corpus, as_source
from lingo_dm.sources.load_save import Saved, load_data, parallel_txt_to_dataframe, save_data

__all__ = [
    "Corpus",
    "DataSource",
    "Saved",
    "as_source",
    "load_data",
    "parallel_txt_to_dataframe",
    "save_data",
]
