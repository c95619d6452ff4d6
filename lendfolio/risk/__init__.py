"""Who defaults and when: a Gaussian mixture of borrowers under a mixture of hazard experts.

The estimator is `lendfolio.DefaultModel`. Nothing is imported here, so that the steps before it need no torch.
"""
