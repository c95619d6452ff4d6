"""What each loan is worth: the cash that its lifetimes imply, corrected by multi-kernel regression on past loans.

Nothing is imported here, so that a forecast or a card needs neither torch nor the kernels.
"""
