"""`urllib.parse`, on one row's string."""

import random
import sys
import unicodedata
from urllib.parse import urlparse, urlsplit

import pandas as pd
import pytest

from tests.core.trace.oracle import assert_matches_python

PIECES = [
    *("http://", "HTTPS://", "ftp:", "//", "mailto:", "x+1.-:", "1a:", "example.com", "Shop.Köln", "user:pw@", "@"),
    *(":80", ":0080", ":65536", ":", ":x", "/", "/a/b.html", ";v=1", "?", "?q=1&r=/2", "#", "#top", " ", "\t", "\n"),
    *("[", "]", "[::1]", "%Zone", "\x01", "é"),
]
GROUPS = ["", "", "0", "1", "ab", "FFFF", "1", "2", "3", "12345", "g", "1.2.3.4", "01.2.3.4", "1.2.3.256"]
SAMPLE = pd.DataFrame({"url": ["https://example.com:8080/a;b?c=d#e", "example.org/path", "http://a:b@c.de/"]})


def urls():
    rng = random.Random(0)
    starts = ["", "", "http://", "//"]
    found = [rng.choice(starts) + "".join(rng.choices(PIECES, k=rng.randint(1, 6))) for _ in range(400)]
    hosts = [":".join(rng.choices(GROUPS, k=rng.randint(2, 9))) for _ in range(100)]
    for before in range(9):
        for after in range(9 - before):
            hosts.append(":".join("a" * before) + "::" + ":".join("b" * after) + rng.choice(["", ":1.2.3.4", "%en0"]))
    hosts += ["1:2:3:4:5:6:7:8", "1:2:3:4:5:6:1.2.3.4", "1.2.3.4", "v1.a", "V1.a", "v.a", "::1%", "::1%a%b"]
    found += [f"http://{rng.choice(['', '', 'a', 'u@'])}[{host}]{rng.choice(['', ':1', '/', 'a'])}" for host in hosts]
    for letter in map(chr, range(128, sys.maxunicode + 1)):
        if unicodedata.decomposition(letter) and set(unicodedata.normalize("NFKC", letter)) & set("/?#@:"):
            found.append(f"http://a{letter}b/")
    return pd.DataFrame({"url": found})


URLS = urls()


def host_of(url):
    parts = urlparse(url)
    return f"{parts.hostname} {parts.port} {parts.username} {parts.password}"


def depth_or_error(url):
    try:
        parts = urlsplit(url)
    except ValueError:
        return -1
    return parts.path.count("/") + len(parts.netloc.split(".")) * (parts.scheme == "https")


FUNCTIONS = {
    "urlparse": lambda url: "|".join(urlparse(url)),
    "urlsplit": lambda url: "|".join(urlsplit(url)) + urlsplit(url)._replace(query="").geturl(),
    "options": lambda url: "|".join(urlparse(url, "file", allow_fragments=False)),
    "host": host_of,
    "caught": depth_or_error,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_parts_of_a_url_match_python(name):
    assert_matches_python(lambda X: X["url"].apply(FUNCTIONS[name]), URLS, SAMPLE)
