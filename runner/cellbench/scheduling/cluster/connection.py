"""The connection to a Dask scheduler, and what to say when there is none or it is lost."""

# mypy: disable-error-code="no-untyped-call"

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import distributed
from distributed.comm.core import CommClosedError
from distributed.utils import LoopRunner
from distributed.versions import VersionMismatchWarning

from cellbench.scheduling.cluster.software import (
    EXTRA_PACKAGES,
    Versions,
    cellbench_skew,
    version_skew,
)
from cellbench.support.errors import BadInput, SetupError

CONNECT_TIMEOUT_S = 20  # it may have been started a moment ago
ANSWER_TIMEOUT_S = 60  # a scheduler that is silent for this long is lost
CLOSE_TIMEOUT_S = 5
RESUME = "Finished runs are kept, and the same command does the rest."


class SchedulerLost(Exception):
    """The scheduler no longer answers, or has forgotten our tasks."""


@contextmanager
def connection(address: str) -> Iterator[Any]:
    """A Dask client of a scheduler that has our software."""
    for logger in ("distributed", "distributed.client"):  # they log what they also raise
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", VersionMismatchWarning)  # we name those that matter
        warnings.filterwarnings("ignore", "Sending large graph")  # a long trace is large
        versions = _scheduler_versions(address)
        _refuse(address, version_skew(versions))
        try:
            with _client(address) as client:
                _refuse(address, cellbench_skew(versions, client.run_on_scheduler))
                yield client
        except (SchedulerLost, CommClosedError):
            raise SetupError(f"The scheduler at {address} was lost. {RESUME}") from None


def threads_of_workers(client: Any) -> dict[str, int]:
    """The number of threads of each worker that the scheduler has now, by its address."""
    if client.status != "running":
        raise SchedulerLost
    try:
        threads: dict[str, int] = client.nthreads(callback_timeout=ANSWER_TIMEOUT_S)
    except OSError:
        raise SchedulerLost from None
    return threads


def _refuse(address: str, skew: str | None) -> None:
    if skew:
        raise SetupError(f"The scheduler at {address} is refused: {skew}")


def _scheduler_versions(address: str) -> Versions:
    """Asks without a client, which cannot even connect to some other versions of Dask."""

    async def ask() -> tuple[str, Versions]:
        tls = distributed.Security().get_connection_args("client")
        async with distributed.rpc(
            address, timeout=CONNECT_TIMEOUT_S, connection_args=tls
        ) as there:
            kind = (await there.identity())["type"]
            return kind, (await there.versions(packages=EXTRA_PACKAGES))["packages"]

    versions: Versions
    loop = LoopRunner()  # in a thread of its own, since a notebook's thread has one already
    loop.start()
    try:
        kind, versions = loop.run_sync(ask, callback_timeout=ANSWER_TIMEOUT_S)
    except (ValueError, TypeError) as error:
        raise BadInput(f"scheduler: {address}: {error}. Write it like tcp://HOST:8786.") from None
    except OSError:
        raise SetupError(
            f"No Dask scheduler answers at {address}. Start one there with `dask scheduler`."
        ) from None
    finally:
        loop.stop()
    if kind != "Scheduler":
        raise BadInput(f"scheduler: {address} is a Dask {kind.lower()}. Give its scheduler.")
    return versions


@contextmanager
def _client(address: str) -> Iterator[Any]:
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except OSError:
        raise SchedulerLost from None
    try:
        yield client
    except Exception:
        if client.status != "running":  # then any call of Dask's may fail, in any way
            raise SchedulerLost from None
        raise
    finally:
        with suppress(TimeoutError):  # a lost scheduler does not say goodbye
            client.close(timeout=CLOSE_TIMEOUT_S)
