"""Finding where the two sides of a corpus are out of step, and pairing them anew."""

from lingo_dm.alignment.aligner.documents import Bead, align_documents, align_one_to_one
from lingo_dm.alignment.diagnosis.diagnose import diagnose_alignment, diagnose_rows, shuffle_target_side
from lingo_dm.alignment.diagnosis.result import Diagnosis
from lingo_dm.alignment.features.measures import measure_rows
from lingo_dm.alignment.repair.policy import AlignmentCheck, check_alignment
from lingo_dm.alignment.scoring import NoiseEstimate, estimate_noise, find_non_translations, score_pairs

__all__ = [
    "AlignmentCheck",
    "Bead",
    "Diagnosis",
    "NoiseEstimate",
    "align_documents",
    "align_one_to_one",
    "check_alignment",
    "diagnose_alignment",
    "diagnose_rows",
    "estimate_noise",
    "find_non_translations",
    "measure_rows",
    "score_pairs",
    "shuffle_target_side",
]
