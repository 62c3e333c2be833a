"""Work on an array of coefficients in cache-sized chunks, side by side."""

from collections.abc import Callable

from multilogit._data.shard import even_slices
from multilogit._data.threads import Threads
from multilogit._tuning import CHUNK_ENTRIES


class Chunks:
    """Slices of the first axis of an array of this shape."""

    def __init__(self, shape: tuple[int, int], threads: Threads) -> None:
        self.threads = threads
        self.slices = even_slices(shape[0], min(-(-shape[0] * shape[1] // CHUNK_ENTRIES), shape[0]))

    def map[Result](self, function: Callable[[slice], Result]) -> list[Result]:
        if len(self.slices) == 1:
            return [function(self.slices[0])]
        return self.threads.map(function, self.slices)
