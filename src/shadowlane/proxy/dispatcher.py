"""The proxy's one worker thread, which exchanges jobs and records with the second process in batches.

Each time that a thread wakes, it takes the interpreter lock from the event loop. So there is not one for each job.
"""

from shadowlane.capture.dispatcher import Dispatcher
from shadowlane.capture.record_builder import BuildsRecords
from shadowlane.capture.settings import Settings
from shadowlane.proxy.builder_process import BuilderProcess
from shadowlane.proxy.run_counts import RunCounts


class ProxyDispatcher(Dispatcher):
    @property
    def run_counts(self) -> RunCounts:
        return self._process.run_counts

    def _new_builder(self, settings: Settings) -> BuildsRecords:
        self._process = BuilderProcess(settings, self._controls.budget)
        return self._process

    def _start_workers(self) -> None:
        self._process.start()
        super()._start_workers()

    def _thread_count(self, settings: Settings) -> int:
        return 1

    def _serve(self) -> None:
        self.writer.asked_store.wait()
        while self._exchange():
            pass

    def _exchange(self) -> bool:
        """Returns False when the queue has ended."""
        jobs = []
        if not self._process.in_hand:
            if not (first := self._queue.take(self._watching)):
                return False
            jobs.append(first)
        jobs += self._queue.take_some(self._process.room() - len(jobs))
        for job, built in self._process.exchange(list(filter(self._admits, jobs))):
            self._finish(job, built)
        return True
