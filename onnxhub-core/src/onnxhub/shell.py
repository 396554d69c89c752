"""Commands that we print for the user to paste, quoted for the shell of this system."""

import re
import shlex
import sys

_PLAIN_ON_WINDOWS = re.compile(r"[\w.:/\\=+-]+", re.ASCII)
_EXPANDED_IN_DOUBLE_QUOTES = re.compile('[$`%"“”„]')
_SINGLE_QUOTES = re.compile("['‘’‚‛]")


def shell_command(*words: str) -> str:
    """One command line that passes each word as it is, as in `shell_command("pip", "install", "onnx>=1.19")`.

    On Windows it suits both cmd and PowerShell. A word that no quoting protects in both is quoted for PowerShell.
    """
    if sys.platform == "win32":
        return " ".join(map(_quote_for_windows, words))
    return shlex.join(words)


def _quote_for_windows(word: str) -> str:
    # subprocess.list2cmdline quotes for a program and not for a shell: it leaves `>` and `&` bare.
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    if _EXPANDED_IN_DOUBLE_QUOTES.search(word):
        escaped = _SINGLE_QUOTES.sub(r"\g<0>\g<0>", word)
        return f"'{escaped}'"
    # Backslashes before the closing quote would escape it.
    escaped = re.sub(r"\\+$", r"\g<0>\g<0>", word)
    return f'"{escaped}"'
