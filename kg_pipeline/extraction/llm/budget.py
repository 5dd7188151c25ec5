"""The hard caps of one run. A call reserves the most that it could use before it is made."""

from dataclasses import dataclass
from threading import Condition

from kg_pipeline.model.settings import Llm

_SHORTEST_REPLY = 256


class CapError(Exception):
    pass


@dataclass(frozen=True)
class Reservation:
    input_tokens: int
    reply_tokens: int


class Budget:
    def __init__(self, settings: Llm) -> None:
        self._settings = settings
        self._changed = Condition()
        self._reserved = 0
        self._unknown = 0
        self._excess = 0
        """By how much a call has ever gone beyond its reservation, on a server that counts more than we foresaw."""
        self.calls = self.input_tokens = self.output_tokens = 0

    def reserve(self, input_tokens: int) -> Reservation:
        limit, reply_tokens = self._settings.max_tokens, self._settings.max_reply_tokens
        with self._changed:
            while limit is not None:
                spent = self.input_tokens + self.output_tokens + self._unknown + self._reserved
                room = limit - spent - input_tokens - self._excess
                if room >= reply_tokens:
                    break
                if not self._reserved:
                    if room < min(reply_tokens, _SHORTEST_REPLY):
                        raise CapError(f"another call could pass llm.max_tokens = {limit}")
                    reply_tokens = room
                    break
                # The calls in flight will mostly use less than they reserved.
                self._changed.wait()
            if self.calls >= self._settings.max_calls:
                raise CapError(f"the run reached llm.max_calls = {self._settings.max_calls}")
            self.calls += 1
            reservation = Reservation(input_tokens + self._excess, reply_tokens)
            self._reserved += reservation.input_tokens + reply_tokens
            return reservation

    def settle(self, reservation: Reservation, used: tuple[int, int] | None, was_made: bool = True) -> None:
        """`used` is input and output tokens. None is a call whose cost nobody told us, which counts in full."""
        reserved = reservation.input_tokens + reservation.reply_tokens
        with self._changed:
            self._reserved -= reserved
            self.calls -= not was_made
            if used is None:
                self._unknown += reserved
            else:
                self.input_tokens += used[0]
                self.output_tokens += used[1]
                self._excess += max(sum(used) - reserved, 0)
            self._changed.notify_all()
