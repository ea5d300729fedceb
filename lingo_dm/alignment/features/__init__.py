"""What is measured of a sentence, in any script, with no dictionary and no download.

A translation has about the length of its source (`lengths`), repeats its numbers, names and
punctuation (`measures`), and holds words that go with the source's words (`lexicon`). The first two
cost a few bytes a sentence. The lexicon is learnt from the corpus itself, on words that are cut to a
crude stem (`word_ids`). All read text through one table of characters (`characters`).

Models give log likelihood ratios: how much likelier a pair is as a translation than as two
sentences drawn at random. So 0 is no evidence, and evidence of different kinds can be added.
"""
