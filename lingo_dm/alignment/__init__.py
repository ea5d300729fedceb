"""Finding where the two sides of a corpus are out of step, and pairing them anew."""

from lingo_dm.alignment.check import AlignmentCheck, check_alignment
from lingo_dm.alignment.diagnosis import diagnose_rows
from lingo_dm.alignment.documents import Bead, align_documents, align_one_to_one
from lingo_dm.alignment.frames import diagnose_alignment, shuffle_target_side
from lingo_dm.alignment.measures import measure_rows
from lingo_dm.alignment.row_words import find_non_translations
from lingo_dm.alignment.verdict import Diagnosis

__all__ = [
    "AlignmentCheck",
    "Bead",
    "Diagnosis",
    "align_documents",
    "align_one_to_one",
    "check_alignment",
    "diagnose_alignment",
    "diagnose_rows",
    "find_non_translations",
    "measure_rows",
    "shuffle_target_side",
]
