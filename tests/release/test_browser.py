"""Each kind of report in headless Chromium."""

import io
import shutil
from contextlib import chdir

import pytest
from playwright.sync_api import sync_playwright
from pypdf import PdfReader

import eigenleak
from tests.audit.test_audit import submit

A4_TEXT_WIDTH = 680  # CSS pixels between the margins


@pytest.fixture(scope="module")
def reports(tmp_path_factory, root):
    with chdir(folder := tmp_path_factory.mktemp("reports")):
        tables = [str(root / f"results/scaled-{name}.csv.xz") for name in ("gesture", "student")]
        eigenleak.analyze_experiments(tables, "analysis")
        submit(80)
        eigenleak.run_audit("audit.yaml", out="audit")
        eigenleak.run_hardening("audit.yaml", vary={"epochs": [4, 1]}, out="hardened")
        long_name = shutil.copy("model.pt", "a_long_name_with_nowhere_to_break" * 3 + ".pt")
        eigenleak.screen_models(["model.pt", long_name, "train.csv"], html="screen.html")
    return folder


@pytest.mark.parametrize("file", ["analysis/report.html", "audit/audit.html", "hardened/harden.html", "screen.html"])
def test_a_report_is_quiet_offline_and_fits_a_phone_and_paper(reports, file):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        noise, address = [], (reports / file).as_uri()
        for event in ("console", "pageerror"):
            page.on(event, lambda message: noise.append(str(message)))
        page.on("request", lambda request: request.url == address or noise.append(request.url))
        page.goto(address)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        for media, width in (("screen", 360), ("print", A4_TEXT_WIDTH)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, media
        printed = PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
    assert noise == []
    assert len(printed[0].extract_text()) > 300
    assert len(printed) <= {"analysis/report.html": 100, "hardened/harden.html": 2}.get(file, 1)
