"""Subword tokenizers, as Hugging Face's `tokenizers` and SentencePiece define them, in integer ops.

`tokenizer.py` shows the steps. Each takes a `Stream` of code points and gives another.
"""
