"""Reports from real runs, and a real browser that is offline."""

import json
import shutil

import pytest
from reports import STEPS, TITLES, TRACE, VARIANT, ran
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    keys = {"algorithms": list(TITLES.values()), "traces": STEPS, "loss": "0.2%", "repeats": 2}
    return ran(tmp_path_factory.mktemp("plain"), **keys)


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """A sweep against another flow, with awkward names and an algorithm that cannot run."""
    folder = tmp_path_factory.mktemp("awkward")
    (folder / TRACE).write_text("1\n")
    (folder / "idle.c").write_text('#include <linux/module.h>\nMODULE_LICENSE("GPL");\n')
    keys = {"algorithms": [VARIANT, "bbr2", "idle.c"], "variant": {VARIANT: {"base": "reno"}}}
    keys |= {"traces": TRACE, "against": "cubic", "duration": "2s"}
    return ran(folder, **keys, buffer=["20KB", "1MB"], loss=["0%", "2%"])


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for argument in ("--headless=new", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    driver = shutil.which("chromedriver")
    assert driver, "Install chromium and chromium-driver."
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        offline = {"offline": True, "latency": 0, "downloadThroughput": 0, "uploadThroughput": 0}
        browser.execute_cdp_cmd("Network.emulateNetworkConditions", offline)
        yield browser


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report away from its folder, as if mailed. It must fetch and log nothing."""
    page = tmp_path / "mailed.html"

    def find(selector):
        return browser.find_elements("css selector", selector)

    def opened(results, width=1280, scripts=True):
        shutil.copy(results.folder / "report.html", page)
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.get_log("performance")
        browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not scripts})
        browser.get(page.as_uri())
        if scripts:
            WebDriverWait(browser, 60).until(lambda _: find("body[data-ready]"))
        return find

    yield opened
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = {e["params"]["request"]["url"] for e in events if e["method"].endswith("WillBeSent")}
    assert {url for url in asked if not url.startswith("data:")} == {page.as_uri()}


@pytest.fixture
def timeline(browser):
    """Clicks a button, and waits for its timeline. Returns a function that reads the plot."""

    def drawn(expression):
        return browser.execute_script(f"return document.getElementById('charts').{expression}")

    def timeline(button):
        browser.execute_script("document.getElementById('timeline').close()")
        WebDriverWait(browser, 60, 0.05).until_not(lambda _: drawn("data"))
        browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", button)
        button.click()
        WebDriverWait(browser, 60, 0.05).until(lambda _: drawn("layout?.yaxis.autorange === false"))
        return drawn

    return timeline
