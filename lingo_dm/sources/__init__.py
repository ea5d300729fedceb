"""Reading and writing pairs. No pair is lost, altered or mispaired in silence."""

from lingo_dm.files.atomic import atomic_write, refuse_to_overwrite
from lingo_dm.formats.lines import read_lines
from lingo_dm.formats.parallel import require_equal_lengths
from lingo_dm.sources.base import DataSource
from lingo_dm.sources.corpus import Corpus, as_source
from lingo_dm.sources.load_save import Saved, load_data, parallel_txt_to_dataframe, save_data

__all__ = [
    "Corpus",
    "DataSource",
    "Saved",
    "as_source",
    "atomic_write",
    "load_data",
    "parallel_txt_to_dataframe",
    "read_lines",
    "refuse_to_overwrite",
    "require_equal_lengths",
    "save_data",
]
