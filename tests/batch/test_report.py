"""The run's page, in a real browser."""

import os
import shutil
from pathlib import Path

import pytest
import tifffile
from selenium import webdriver
from selenium.webdriver.common.by import By


@pytest.fixture
def browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = ["headless", "disable-gpu", "disable-background-networking", "disable-component-update"]
    for flag in flags + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


def test_the_page_stands_alone_and_shows_names_as_text(run, field, shipped, browser):
    name = '<b>é" onload="document.title=1'
    tifffile.imwrite(f"{name}.tif", field[0])
    Path("<i>broken.tif").write_text("?")
    assert run("segment", ".").exit_code == 1
    browser.get(Path(shutil.move("w3_results/w3_report.html", "moved.html")).absolute().as_uri())

    def text(selector):
        return browser.find_element(By.CSS_SELECTOR, selector).text

    cells = shipped.segment(field[0]).max()
    assert text("#summary") == f"{cells} cells in 1 of 2 images."
    assert text("figcaption").splitlines() == [name, f"Cells: {cells}", "170×150 px"]
    assert text("#failures").startswith("<i>broken.tif: cannot be read")
    assert browser.find_element(By.TAG_NAME, "img").get_property("naturalWidth") == 170
    assert browser.title == "keras-w3 results"
    assert not browser.find_elements(By.CSS_SELECTOR, "b, i, script, [src]:not([src^=data])")
    assert not browser.get_log("browser")
