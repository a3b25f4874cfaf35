"""argparse, with a mistake told as one message that names the fix."""

import argparse
from typing import Any, NoReturn

from transom.problems import SetupError, did_you_mean


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, **options: Any) -> None:
        # A shortened flag would stop working when a later release adds one like it.
        super().__init__(prog, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        hint = ""
        if message.startswith("unrecognized arguments: -"):
            # What follows the flag is left out, as it may be a secret.
            flag = message.split()[2].partition("=")[0]
            message, hint = (
                f"there is no flag {flag}",
                did_you_mean(flag, self._option_string_actions),
            )
        elif message.startswith("unrecognized arguments"):
            message, hint = "there are too many arguments", " Put a value with spaces in quotes."
        raise SetupError(f"{message[0].upper()}{message[1:]}.{hint} See `{self.prog} --help`.")
