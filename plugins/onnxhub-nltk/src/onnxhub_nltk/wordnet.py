"""The WordNet lemmatiser, as a table of every word that it changes."""

from nltk.corpus import wordnet
from nltk.stem import WordNetLemmatizer


def load_lemmas(pos: str) -> dict[str, str]:
    """A word is changed only if it is a listed exception, or a lemma with one of the regular endings."""
    lemmas: list[str] = list(wordnet.all_lemma_names(pos))
    forms: set[str] = set(wordnet._exception_map[pos])
    for inflected, plain in wordnet.MORPHOLOGICAL_SUBSTITUTIONS[pos]:
        forms.update(lemma.removesuffix(plain) + inflected for lemma in lemmas if lemma.endswith(plain))
    lemmatize = WordNetLemmatizer().lemmatize
    return {form: lemma for form in sorted(forms) if (lemma := lemmatize(form, pos)) != form}
