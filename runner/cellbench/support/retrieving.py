"""Brings a file into the cache, from a server or a folder."""

import shutil
import threading
import time
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import pooch
import requests
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

from cellbench.support.cache import cannot_write
from cellbench.support.errors import SetupError, Unavailable
from cellbench.support.messages import log
from cellbench.support.paths import cache_folder
from cellbench.support.progress import shows_bars
from cellbench.support.terminal import console

ANSWER_TIMEOUT_S = 5
STALL_TIMEOUT_S = 30
RETRY_PAUSES_S = (0.2, 1.0)


def retrieve_with_retries(url: str, sha256: str) -> Path:
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]  # without a password
    shown = parts._replace(netloc=host).geturl()
    if not _answers(f"{parts.scheme}://{parts.netloc}/"):
        raise Unavailable(f"Cannot download from {host}: it does not answer.")
    for pause_s in (0, *RETRY_PAUSES_S):
        time.sleep(pause_s)
        try:
            return retrieve(url, sha256, shown)
        except requests.HTTPError as error:
            status = error.response.status_code
            cause = f"the server answered {status}"
            if status < 500 and status != requests.codes.too_many_requests:
                break
        except requests.RequestException:
            cause = "the connection kept breaking"
    raise Unavailable(f"Cannot download {shown}: {cause}.")


@cache
def _answers(origin: str) -> bool:
    """Whether the server answers.

    It is asked once, in a thread, since no timeout covers the DNS lookup.
    """
    answered = threading.Event()

    def ask() -> None:
        try:
            requests.head(origin, timeout=ANSWER_TIMEOUT_S)
        except requests.RequestException:
            return
        answered.set()

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(ANSWER_TIMEOUT_S)
    return answered.is_set()


def retrieve(url: str, sha256: str, shown: str) -> Path:
    """Makes one attempt to put the file in the cache.

    pooch verifies the checksum before it gives the file its name.
    """
    pooch.get_logger().setLevel("WARNING")
    folder = cache_folder() / "downloads"
    try:
        path = Path(pooch.retrieve(url, f"sha256:{sha256}", sha256, folder, downloader=_transfer))
        path.chmod(0o644)  # an image's cache is filled by one user and read by another
    except requests.RequestException:
        raise
    except ValueError:
        raise SetupError(
            f"{shown} has the wrong checksum (it should be {sha256}), and was not kept.\n"
            "The server, or a proxy on the way, gives other bytes than the pinned ones."
        ) from None
    except OSError as error:
        raise cannot_write(error) from None
    return path


def _transfer(url: str, target: str, _: object) -> None:
    if "://" not in url:
        shutil.copyfile(url, target)
        return
    name = url.rpartition("/")[2]
    columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn()
    with requests.get(url, stream=True, timeout=STALL_TIMEOUT_S) as response:
        response.raise_for_status()
        log.info(f"Downloading {name}")
        size = response.headers.get("content-length", "")
        progress = Progress(*columns, console=console, transient=True)
        task = progress.add_task(name, total=int(size) if size.isdigit() else None)
        if shows_bars():
            progress.start()
        try:
            with Path(target).open("wb") as file:
                for chunk in response.iter_content(2**16):
                    progress.advance(task, file.write(chunk))
        finally:
            if shows_bars():
                progress.stop()
