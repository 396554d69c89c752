"""Rewrites a pickle's records from the release of scikit-learn that saved them to the installed one.

`upgrade` is the entry point. `names` deals with classes that have moved or gone, and `rules` holds the registry of
small functions, each of which knows one change at one release. They stand in one file for each family of estimators.
`legacy` has the behaviour that later releases dropped, and `state` refuses what no rule accounts for.
"""
