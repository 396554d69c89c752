"""Classifiers, regressors, clusterers and outlier detectors."""
