"""What every floor of the front end stands on.

`values` says how a Python value is held, and `kinds` what each kind must answer for. Those
questions are put by `operations`, `attributes` and `iteration`. `context` is the state of one
attempt at lowering, and `facts` what it learns for the next. `control` and `loops` lower each
path with a store of its own, and `joins` merges the stores.
"""
