"""`bounds`, which finds the releases of its dependencies with which a project works.

`scan` chooses the releases to try and `ranges` says what to declare; neither knows of cells. `study` applies them,
and `range_facts` makes the answer that is printed and stored.
"""
