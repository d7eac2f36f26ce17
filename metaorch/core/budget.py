"""What a run has spent, and whether one more call fits."""

from dataclasses import dataclass, field

from metaorch.core.events import CallAnswered


@dataclass
class Usage:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    priced_usd: float = 0.0
    unpriced: bool = False

    @property
    def cost_usd(self) -> float | None:
        return None if self.unpriced else round(self.priced_usd, 8)

    def add(self, call: CallAnswered) -> None:
        self.calls += not call.reused
        self.input_tokens += call.input_tokens
        self.output_tokens += call.output_tokens
        self.priced_usd += call.cost_usd or 0.0
        self.unpriced |= call.cost_usd is None


@dataclass
class Budget:
    cap_usd: float = 0.0
    cap_tokens: int = 0
    # Spending includes calls that were in flight when the process died: the provider may have billed them.
    spent_usd: float = 0.0
    spent_tokens: int = 0
    reserved: dict[str, tuple[float, int]] = field(default_factory=dict)

    def shortfall(self, usd: float, tokens: int) -> str | None:
        """Why a call that may cost this much cannot start now, or None if it can."""
        if self.spent_usd + sum(held for held, _ in self.reserved.values()) + usd > self.cap_usd + 1e-9:
            return f"${self.spent_usd:.2f} of ${self.cap_usd:.2f} is spent, and the next call may cost ${usd:.2f}"
        if self.spent_tokens + sum(held for _, held in self.reserved.values()) + tokens > self.cap_tokens:
            return (
                f"{self.spent_tokens:,} of {self.cap_tokens:,} tokens are spent, and the next call may take {tokens:,}"
            )
        return None

    def settle(self, call: str, usd: float, tokens: int) -> None:
        self.reserved.pop(call, None)
        self.spent_usd += usd
        self.spent_tokens += tokens

    def write_off(self) -> None:
        for call, (usd, tokens) in list(self.reserved.items()):
            self.settle(call, usd, tokens)
