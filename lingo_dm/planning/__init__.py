"""Which pairs form which batch on which rank: pure functions of lengths, budget, seed and epoch."""

from lingo_dm.planning.course import Course
from lingo_dm.planning.cutting import Budget, cut_in_order
from lingo_dm.planning.mixing import Mix
from lingo_dm.planning.plan import Epoch, Plan

__all__ = ["Budget", "Course", "Epoch", "Mix", "Plan", "cut_in_order"]
