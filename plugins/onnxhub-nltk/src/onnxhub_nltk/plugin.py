"""The entry point. The rules are imported once the traced code has imported NLTK."""

from onnxhub.plugins import Registry

registry = Registry("nltk", api=1, lazy_rules={"nltk": "onnxhub_nltk.rules"})
