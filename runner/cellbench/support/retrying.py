"""Asks a server until it gives a file, and says why if it will not."""

import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TypeVar
from urllib.parse import urlsplit

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from cellbench.support.errors import Unavailable
from cellbench.support.messages import log

ANSWER_TIMEOUT_S = 5
RETRY_PAUSES_S = (2, 8)
LONGEST_PAUSE_S = 60

Answer = TypeVar("Answer")
# The servers that we gave up on, and from when on they may be asked again. Each of their files
# then gets one try, or a library of many would wait for minutes.
_given_up: dict[str, float] = {}


def without_password(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def with_retries(url: str, attempt: Callable[[], Answer]) -> Answer:
    """Calls `attempt`, which asks for the URL, until it succeeds. Else raises Unavailable."""
    parts, shown = urlsplit(url), without_password(url)
    host = urlsplit(shown).netloc
    if fault := _fault_of(f"{parts.scheme}://{parts.netloc}/"):
        raise Unavailable(f"Cannot download from {host}: {fault}")
    if (left_s := _given_up.get(host, 0) - time.monotonic()) > 0:
        raise Unavailable(f"Cannot download from {host}: it asks us to wait {left_s:.0f} s more.")
    pauses_s = [] if _given_up.pop(host, None) else list(RETRY_PAUSES_S)
    while True:
        asked_s = 0.0
        try:
            return attempt()
        except requests.HTTPError as error:
            status = error.response.status_code
            cause = f"the server answered {status}"
            if status < 500 and status != requests.codes.too_many_requests:
                raise Unavailable(f"Cannot download {shown}: {cause}.") from None
            if asked_s := _retry_after_s(error.response):
                cause += f", and asks us to wait {asked_s:.0f} s"
        except requests.RequestException as error:
            if fault := _certificate_fault(error):  # of a server to which the first one sent us
                raise Unavailable(f"Cannot download {shown}: {fault}") from None
            cause = "the connection kept breaking"
        if not pauses_s or asked_s > LONGEST_PAUSE_S:
            _given_up[host] = time.monotonic() + asked_s
            raise Unavailable(f"Cannot download {shown}: {cause}.")
        pause_s = max(pauses_s.pop(0), asked_s)
        log.info(f"The download from {host} failed. Trying again in {pause_s:.0f} s.")
        time.sleep(pause_s)


def _retry_after_s(response: requests.Response) -> float:
    with suppress(InvalidHeader):
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return 0


def _certificate_fault(error: BaseException | None) -> str:
    """What is wrong with the server's certificate, if that caused the error."""
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__context__
    if not isinstance(error, ssl.SSLCertVerificationError):
        return ""
    return (
        f"its certificate is not trusted ({error.verify_message.rstrip('.')}).\n"
        "If a proxy of your network signs it, name a file with the proxy's certificate in "
        "REQUESTS_CA_BUNDLE."
    )


@cache
def _fault_of(origin: str) -> str:
    """Why this server is unavailable, or "" if it answers.

    It is asked once, in a thread, since no timeout covers the DNS lookup.
    """
    faults = ["it does not answer."]

    def ask() -> None:
        try:
            requests.head(origin, timeout=ANSWER_TIMEOUT_S)
            faults.append("")
        except requests.RequestException as error:
            faults.append(_certificate_fault(error) or faults[0])
        except OSError as error:  # REQUESTS_CA_BUNDLE names no file
            faults.append(f"{error}.")

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(ANSWER_TIMEOUT_S)
    return faults[-1]
