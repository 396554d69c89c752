"""The front ends that core has itself: for estimators, chains and functions. Plugins bring the others."""
