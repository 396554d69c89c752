"""NLTK's data is on no package index. These are small corpora in its own formats, which its own readers load."""

import random

import nltk
import pytest

from tests.nltk.texts import LEMMAS, PIECES

STOP_WORDS = "the a is it was he i having don't"
EXCEPTIONS = {
    "noun": ["mice mouse", "axes ax axis", "geese goose", "oxen ox"],
    "verb": ["was be", "ran run", "running run", "saw see"],
    "adj": ["better good well", "bigger big"],
    "adv": ["best well"],
}


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def write_punkt(folder, seed):
    """Each word gets its capitals and places at random, so that every rule of Punkt decides somewhere."""
    rng = random.Random(seed)
    kinds = sorted({piece.lower().rstrip(".") for piece in PIECES} - {""} | {"##number##"})
    write(folder / "abbrev_types.txt", ["dr", "u.s", "e.g", "etc", "s"])
    write(folder / "sent_starters.txt", rng.sample(kinds, 12))
    write(folder / "collocations.tab", [f"{a}\t{b}" for a in ("j", "dr", "##number##") for b in rng.sample(kinds, 8)])
    flags = [0, 2, 4, 8, 16, 16, 32, 64]
    write(folder / "ortho_context.tab", [f"{kind}\t{rng.choice(flags) | rng.choice(flags)}" for kind in kinds])


def write_wordnet(folder):
    write(folder / "lexnames", ["00\tadj.all\t3"])
    write(folder / "index.sense", [])
    for part, letter in {"noun": "n", "verb": "v", "adj": "a", "adv": "r"}.items():
        header = "  1 WordNet 3.0 Copyright"
        lemmas = LEMMAS[letter].split()
        write(folder / f"data.{part}", [header, f"{len(header) + 1:08} 00 {letter} 01 {lemmas[0]} 0 000 | a gloss"])
        write(folder / f"index.{part}", [f"{lemma} {letter} 1 0 1 0 {len(header) + 1:08}" for lemma in lemmas])
        write(folder / f"{part}.exc", EXCEPTIONS[part])


@pytest.fixture(scope="session", autouse=True)
def corpora(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nltk_data")
    write(folder / "corpora/stopwords/english", STOP_WORDS.split())
    write_punkt(folder / "tokenizers/punkt_tab/english", 0)
    write_punkt(folder / "tokenizers/punkt_tab/german", 1)
    write_wordnet(folder / "corpora/wordnet")
    (folder / "corpora/omw-1.4").mkdir()
    nltk.data.path.insert(0, str(folder))
    return folder
