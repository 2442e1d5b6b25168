"""`bisect`, which finds the release, day or commit that broke a scenario.

`question.py` reads the flags, and chooses a search from the files `over_*.py`. A search is a generator of ever
narrower `Bisection`s, so that one which is stopped still has an answer. It narrows a line of `Candidates`, whose
trials the `Bisector` runs and judges. `summary.py` and `json_answer.py` word the last `Bisection`.
"""
