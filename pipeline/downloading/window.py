"""A limit on requests at once that starts small, grows with success and halves under strain."""

import asyncio

FIRST_WIDTH = 8


class Window:
    def __init__(self, widest: int) -> None:
        self._widest = widest
        self._narrowest = min(FIRST_WIDTH, widest)
        self._width: float = self._narrowest
        self._places = self._narrowest  # follows the width as requests end
        self._free = asyncio.Semaphore(self._places)
        self._wanting = 0
        self._strained = False

    async def __aenter__(self) -> None:
        self._wanting += 1
        await self._free.acquire()

    async def __aexit__(self, *_: object) -> None:
        self._wanting -= 1
        self._places -= 1
        while self._places < int(self._width):
            self._places += 1
            self._free.release()

    def widen(self) -> None:
        if self._wanting > self._places:  # success at a trickle says nothing about a flood
            # Once a host has shown its limit, it takes a whole window of successes to earn one more place.
            self._width = min(self._width + (1 / self._width if self._strained else 1), self._widest)

    def narrow(self) -> None:
        self._width = max(self._width / 2, self._narrowest)
        self._strained = True
