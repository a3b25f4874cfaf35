"""What is wrong in a folder of skills, gathered so that start-up can say it all at once."""

from pathlib import Path

from transom.naming import printable

_MOST_SHOWN = 20


class Findings:
    """The faults, which stop the server, and the warnings, which do not."""

    def __init__(self) -> None:
        self.faults: list[str] = []
        self.warnings: list[str] = []

    def fault(self, path: Path, text: str, line: int | None = None) -> None:
        self.faults.append(_message(path, text, line))

    def warn(self, path: Path, text: str, line: int | None = None) -> None:
        self.warnings.append(printable(_message(path, text, line)))

    def summary(self) -> str:
        """Returns the faults as one message."""
        if len(self.faults) == 1:
            return printable(self.faults[0])
        lines = [f"[docs] skills has {len(self.faults)} faults:", *self.faults[:_MOST_SHOWN]]
        if len(self.faults) > _MOST_SHOWN:
            lines.append(f"And {len(self.faults) - _MOST_SHOWN} more.")
        return "\n  ".join(map(printable, lines))


def _message(path: Path, text: str, line: int | None) -> str:
    return f"{path}, line {line}: {text}" if line else f"{path}: {text}"
