"""tf.train.SecondOrStepTimer."""

import time


class SecondOrStepTimer:
    """Due at first, and then after so many seconds or so many steps, but never twice at one step."""

    def __init__(self, every_secs: float | None = None, every_steps: int | None = None) -> None:
        if (every_secs is None) == (every_steps is None):
            raise ValueError(
                f"Give an interval either in seconds or in steps, not seconds={every_secs} and steps={every_steps}"
            )
        self._every_secs, self._every_steps = every_secs, every_steps
        self._last: tuple[float, int] | None = None

    def reset(self) -> None:
        self._last = None

    def should_trigger_for_step(self, step: int) -> bool:
        if self._last is None:
            return True
        last_time, last_step = self._last
        if step == last_step:
            return False
        if self._every_steps is not None:
            return bool(step >= last_step + self._every_steps)
        return self._every_secs is not None and time.monotonic() >= last_time + self._every_secs

    def update_last_triggered_step(self, step: int) -> tuple[float, int] | tuple[None, None]:
        """Returns the seconds and the steps since the last call; the first time, None for both."""
        last, now = self._last, time.monotonic()
        self._last = now, step
        return (None, None) if last is None else (now - last[0], step - last[1])

    def last_triggered_step(self) -> int | None:
        return None if self._last is None else self._last[1]
