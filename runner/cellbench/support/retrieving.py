"""Brings a file into the cache, from a server or a folder."""

import shutil
from pathlib import Path

import pooch
import requests
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

from cellbench.support.cache import cannot_write
from cellbench.support.errors import WrongChecksum
from cellbench.support.messages import log
from cellbench.support.paths import cache_folder
from cellbench.support.progress import shows_bars
from cellbench.support.retrying import with_retries, without_password
from cellbench.support.terminal import console

STALL_TIMEOUT_S = 30


def retrieve_with_retries(url: str, sha256: str) -> Path:
    return with_retries(url, lambda: retrieve(url, sha256, without_password(url)))


def retrieve_text(url: str) -> str:
    """A small file that has no checksum, and so is not cached."""

    def attempt() -> str:
        response = requests.get(url, timeout=STALL_TIMEOUT_S)
        response.raise_for_status()
        return response.text

    return with_retries(url, attempt)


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
        raise WrongChecksum(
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
