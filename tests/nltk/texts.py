"""Seeded words and texts that reach the corners of NLTK's algorithms."""

import random

STEMS = """hop tan fil rel gener commun arsen condit sky sk t d o by say yell y yy syzyg agr feed contr rol fizz fall
troub siz sens form electr adopt ten analo arch nation pl é ßa 1 *d Y YELL İ bow box a e ' \u2019"""
SUFFIXES = """s es sses ies ied ss us eed eedly ed edly ing ingly y ly li e l ll le at bl iz ational tional enci ency
anci izer bli abli ably alli ally entli eli ousli ization ation ator alism iveness fulness ousness aliti ality iviti
biliti bility fulli lessli logi logy ogi icate ative alize iciti ical ful ness al ance ence er ic able ible ant ement
ment ent sion tion ion ou ism ate iti ous ive ize 's 's' ' t p n"""
IRREGULAR = "skies Dying news innings howe proceeding only atlas skis the having is AS"
_PIECES = """the The parcel came He it However I Bach john John was tis cannot gonna wanna don't it's I'LL we've
Dr. dr. U.S. e.g. etc. ex-Dr. J. a. S. 3. 3.88 1,000 -2. $5 50% Köln cafe\u0301 x² \u0663. _ 北京 😀
. . . . ! ? , , ; : ... .. -- - ( ) [ ] } " " ' '' ` `` \u201c \u201d \u2019 » * & @ \u2014"""
PIECES = _PIECES.split()
LEMMAS = {
    "n": "parcel mouse ax axis axe goose glass glasses box wolf woman city church bus as a saw",
    "v": "be run see saw hope hop carry come wash use us",
    "a": "good well big late nice tall",
    "r": "well best late",
}
GAPS = [" "] * 12 + [""] * 6 + ["  ", "\n", "\n\n", "\t", "\xa0", "\x1c", ". ", ". "]


def words(count, seed=0):
    rng = random.Random(seed)
    found = IRREGULAR.split()
    while len(found) < count:
        letters = "".join(rng.choices("aeiouyybcdlmnrstwxz", k=rng.randint(1, 5)))
        stem = rng.choice([letters, rng.choice(STEMS.split()), letters + rng.choice(STEMS.split())])
        found.append(stem + "".join(rng.choices(SUFFIXES.split(), k=rng.randint(0, 3))))
    return found


def texts(count, seed=0):
    rng = random.Random(seed)
    found = []
    for _ in range(count):
        parts = [rng.choice(PIECES) + rng.choice(GAPS) for _ in range(rng.randint(1, 12))]
        found.append(rng.choice(["", "", "", " "]) + "".join(parts))
    return found
