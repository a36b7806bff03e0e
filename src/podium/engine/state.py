"""A run's state: a tree of frames, which is plain JSON."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from podium.contracts.errors import PodiumError
from podium.contracts.models import Json

FailureKind = Literal["failed", "timed_out", "cancelled"]


class StepFailed(PodiumError):
    def __init__(self, message: str, kind: FailureKind = "failed", outputs: Json | None = None) -> None:
        super().__init__(message)
        self.kind: FailureKind = kind
        self.outputs = outputs or {}


class Result(BaseModel):
    status: Literal["ok", "skipped", FailureKind]
    outputs: Json = Field(default_factory=dict)
    error: str | None = None


class Frame(BaseModel):
    """One step, or one part of a step. While it is unfinished, running it again replays its journal."""

    journal: dict[str, Any] = Field(default_factory=dict)
    children: dict[str, "Frame"] = Field(default_factory=dict)
    result: Result | None = None


class RunState(BaseModel):
    root: Frame = Field(default_factory=Frame)
    wants_delivery: bool = False
    """Staged work goes out as soon as no ask is ahead."""
    owes_delivery: bool = False
    """An agent made a change that is meant to go out, by whichever step."""
