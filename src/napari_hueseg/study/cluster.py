"""Analysing slides on a dask.distributed cluster, one task for each."""

import pickle
import queue
import time
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import replace

from napari_hueseg.core.errors import HuesegError, describe, needing
from napari_hueseg.core.threads import report
from napari_hueseg.study.results import RELEASE, SlideResult
from napari_hueseg.study.stages.job import Job

with needing("cluster"):
    from distributed import Client, Future

#: How long a scheduler may take to answer, and to find a worker.
PATIENCE_SECONDS = 10


def on_cluster(jobs: Sequence[Job], address: str) -> Generator[tuple[Job, SlideResult | str]]:
    """Each job with its result or its error, as they finish."""

    # Defined here, it is sent as code. So the scheduler needs no hueseg, and a worker that lacks
    # it can say so.
    def task(job: bytes, release: str) -> tuple[str, str]:
        import pickle

        try:
            from napari_hueseg.study import results
            from napari_hueseg.study.stages.sums import attempt
        except ImportError as error:
            return "unfit", f"cannot load napari-hueseg ({error})"
        if release != results.RELEASE:
            return "unfit", f"has napari-hueseg {results.RELEASE}"
        given = pickle.loads(job)
        if not given.inputs.folder.data.is_dir():
            return "unfit", f"cannot see the study at {given.inputs.folder.path}"
        outcome = attempt(given)
        return ("error", outcome) if isinstance(outcome, str) else ("ok", outcome.model_dump_json())

    try:
        client = Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HuesegError(
            f"No Dask scheduler answers at {address}. Start one, or leave it out."
        ) from error
    try:
        pending = {client.submit(task, _packed(job), RELEASE, pure=False): job for job in jobs}
        finished: queue.SimpleQueue[Future[tuple[str, str]]] = queue.SimpleQueue()
        for future in pending:
            future.add_done_callback(finished.put)
        while pending:
            future = _next_finished(finished, client, address, 1 - len(pending) / len(jobs))
            try:
                kind, text = future.result()
            except Exception as error:  # such as a slide that kills every worker it reaches
                kind, text = "error", describe(error)
                if future.cancelled() or client.status != "running":
                    raise _lost(address) from None
            if kind == "unfit":
                raise HuesegError(
                    f"A worker {text}. Each needs napari-hueseg {RELEASE}, and the same paths "
                    "to the slides and the study."
                )
            yield (
                pending.pop(future),
                SlideResult.model_validate_json(text) if kind == "ok" else text,
            )
    finally:
        with suppress(OSError):
            client.close(timeout=2)


def _packed(job: Job) -> bytes:
    """Without the study's sheet, which has a row for every slide."""
    header = job.inputs.header.model_copy(update={"sheet": ()})
    return pickle.dumps(replace(job, inputs=replace(job.inputs, header=header)))


def _next_finished[T](
    finished: queue.SimpleQueue[T], client: Client, address: str, share: float
) -> T:
    """Wait for a task to end, for as long as there is a worker."""
    staffed = time.monotonic()
    while time.monotonic() - staffed < PATIENCE_SECONDS:
        report(share)
        with suppress(queue.Empty):
            return finished.get(timeout=0.5)
        if _has_workers(client, address):
            staffed = time.monotonic()
    raise HuesegError(
        f"The scheduler at {address} has no worker. Start one and run this again; "
        "the finished slides are kept."
    )


def _has_workers(client: Client, address: str) -> bool:
    try:
        if client.status == "running":
            return bool(client.nthreads())
    except OSError, AttributeError:  # the client drops its scheduler when the connection ends
        pass
    raise _lost(address)


def _lost(address: str) -> HuesegError:
    return HuesegError(
        f"The scheduler at {address} has stopped answering. Start it and run this again; "
        "the finished slides are kept."
    )
