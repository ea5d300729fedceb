"""Finding rows that are out of step.

A lost line pairs every later source with a neighbour's translation. So each source is scored against
its own target and against those around it, as a log likelihood ratio of translation against chance.
A hidden Markov model, whose states are these offsets, turns the scores into runs of rows. A run that
fits another offset far better than its own, or fits none, is a suspect range.
"""
