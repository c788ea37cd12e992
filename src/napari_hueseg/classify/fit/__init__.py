"""Fitting classes to dabs, and labelling pixels with the fit."""
