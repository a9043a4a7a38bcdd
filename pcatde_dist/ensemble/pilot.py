"""The pilot chain of a run, which comes before the others and is committed round by round."""

from pcatde_dist.ensemble.tasks import Task
from pcatde_dist.model.state import State
from pcatde_dist.sampler.fields.rounds import ROUNDS
from pcatde_dist.store.reader import Store


class Pilot:
    def __init__(self, store: Store) -> None:
        self.settled = store.settled
        self.is_needed = store.problem.fields is not None and self.settled is None
        self.states: list[State] = store.states() if self.is_needed else []  # its own, once it has begun
        self.is_busy = False

    @property
    def rounds(self) -> int:
        return int(self.states[0]["pilot_rounds"]) if self.states else 0

    @property
    def has_ended(self) -> bool:
        return self.rounds >= ROUNDS

    def next_task(self, seed: int) -> Task | None:
        if self.is_busy or self.has_ended:
            return None
        self.is_busy = True
        return Task(0, seed, self.states[0] if self.states else None, 0, False, range(0), is_pilot=True)
