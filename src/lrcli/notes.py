"""What a command tells the user beside its result."""

from dataclasses import dataclass, field


@dataclass
class Notes:
    """Notes in the order made. Warnings are the ones that `--quiet` does not hide."""

    messages: list[str] = field(default_factory=list)
    warnings: set[str] = field(default_factory=set)

    def add(self, *messages: str) -> None:
        for message in messages:
            if message not in self.messages:
                self.messages.append(message)

    def extend(self, others: "Notes", prefix: str = "") -> None:
        for message in others.messages:
            (self.warn if message in others.warnings else self.add)(prefix + message)

    def warn(self, message: str) -> None:
        self.add(message)
        self.warnings.add(message)
