"""Typed settings, one module for each section of `params.yaml`. They import nothing heavy."""
