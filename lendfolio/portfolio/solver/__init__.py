"""The fast solver of the portfolio programme.

`problem` states it and `search` leads the way: make its common variance linear (`tangent`), relax it (`relaxation`,
then `capped` if a group cap binds), and settle the few notes left in doubt (`exchange`, then `core` if that proves too
little). `programme` states it in cvxpy, and `general` solves that when a user's own constraints bind.
"""
