"""`bisect` and `map`, which choose the few cells worth running.

`line`, `subset`, `infer` and `chart` are strategies over an oracle, and know nothing of cells. The rest apply them.
"""
