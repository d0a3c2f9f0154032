"""Run `loaderbench report` and `compare`, and read report.html in a real browser."""

import re
from collections import Counter

import pytest
from browser import chromium, opened
from stored import (
    REFERENCE,
    VERSION1,
    assert_same_table,
    command,
    copy_measurements,
    copy_of_version1,
    read_table,
    redraw_unrendered,
    rewrite_measurements,
)
from tables import made_up

from loaderbench.analysis.tables.folder import ResultsFolder
from loaderbench.analysis.tables.summary import SETTINGS, summary
from loaderbench.jobs.rules.publish import redraw, tabulate_measurements
from loaderbench.plan.plan import Plan
from loaderbench.report.page import write_report
from loaderbench.report.page.findings import findings
from loaderbench.report.style import Style

ROWS = "#leaderboard tbody:not([hidden]) tr.cell:not([hidden])"
CLASSES = "=1+1, <script>"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = copy_of_version1(tmp_path_factory.mktemp("report"))
    assert str(folder / "report.html") in command("report", folder)
    return folder


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """Redraw the reference results. Only `network` has a kind of figure that no other test renders."""
    return {
        stored.name: (redraw if stored.name == "network" else redraw_unrendered)(
            copy_measurements(stored, tmp_path_factory.mktemp(stored.name))
        )
        for stored in REFERENCE
    }


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, results):
    with opened(browser, results / "report.html") as page:
        yield page


def numbers_in(place, selector):
    """Return the numbers as a reader sees them."""
    return [float(text.split()[0].replace(",", "")) for text in place.locator(selector).all_inner_texts()]


def shown(page, column):
    return numbers_in(page, f"{ROWS} [data-column={column}]")


@pytest.mark.parametrize(
    ("column", "unit", "rounding"),
    [
        ("median", 1, 0.5),
        ("cpu_s_per_1k", 1, 0.005),
        ("peak_pss_bytes", 1e6, 0.5),
        ("bytes_fetched", 1e6, 0.05),
    ],
)
def test_each_column_sorts_within_its_groups_and_equals_the_summary(page, results, column, unit, rounding):
    wanted = sorted(float(row[column]) / unit for row in read_table(results / "summary.csv") if row[column])
    assert wanted
    for is_descending in (False, True):
        page.locator(f"button[name={column}]").press("Enter")
        assert sorted(shown(page, column)) == pytest.approx(wanted, abs=rounding)
        for group in page.locator("#leaderboard tbody").all():
            numbers = numbers_in(group, f"[data-column={column}]")
            assert numbers == sorted(numbers, reverse=is_descending)


def test_only_libraries_at_the_same_settings_are_ranked_together(page, results):
    settings = Counter(tuple(row[axis] for axis in SETTINGS) for row in read_table(results / "summary.csv"))
    groups = [group.locator("tr.cell").count() for group in page.locator("#leaderboard tbody").all()]
    assert sorted(groups) == sorted(settings.values()) and len(groups) > 1


@pytest.mark.parametrize("size", [(1280, 720), (375, 667)], ids=["desktop", "phone"])
@pytest.mark.parametrize(
    ("name", "words"), [("real", "Of the paper's 26 claims"), ("today", "the fastest of 16 on photos")]
)
def test_the_first_screen_holds_the_answer_and_a_sorted_chart(browser, reports, size, name, words):
    with opened(browser, reports[name], viewport=dict(zip(("width", "height"), size, strict=True))) as page:
        assert words in page.inner_text("h1")
        chart, speeds = page.locator(".chart").bounding_box(), numbers_in(page, ".chart .number")
        assert chart["y"] + chart["height"] <= size[1]
        assert speeds == sorted(speeds, reverse=True) and len(speeds) >= 7
        assert page.evaluate("document.documentElement.scrollWidth") == size[0]


def test_each_claim_has_the_papers_number_ours_and_its_figure(browser, reports):
    with opened(browser, reports["real"]) as page:
        text = page.inner_text("#claim-8")
        assert "about +40%" in text and re.search(r"\+\d+% \(\+\d+% to \+\d+%\)", text)
        assert "Figure 7" in page.locator(".topic:has(#claim-8) figcaption").inner_text()
        for claim in read_table(reports["real"].with_name("claims.csv")):
            tag = page.locator(f"#claim-{claim['claim']} .tag").text_content()
            if claim["verdict"] == "contradicted":
                assert tag == {"proxy": "did not recur here", "direct": "does not hold"}[claim["basis"]]


def test_a_run_that_only_resumes_leads_with_the_times_to_resume(browser, reports):
    bars = read_table(reports["resume"].parent / "figures" / "resume.csv")
    wanted = sorted(float(bar["median"]) for bar in bars if bar["storage"] == "local")
    with opened(browser, reports["resume"]) as page:
        times = f"in {wanted[0]:.2f} to {wanted[-1]:.2f} s."
        assert page.inner_text("h1") == f"6 libraries resume exactly on photos, tuned, {times}"
        assert numbers_in(page, ".chart .number") == pytest.approx(wanted, rel=0.005)


def test_a_leader_that_fetched_nothing_is_called_cached(reports):
    page = reports["resume"].read_text()
    assert "LitData (cached) is the fastest" in page and "DALI (cached)" not in page


def test_filters_narrow_the_rows_together(page, results):
    cells = read_table(results / "summary.csv")
    assert page.locator(ROWS).count() == len(cells)
    names = page.locator("select").evaluate_all("all => all.map(select => select.name)")
    assert names == ["dataset", "library", "storage", "ranks", "filtered", "consumer", "start"]
    page.select_option("[name=library]", "WebDataset")
    assert page.locator(ROWS).count() == 3
    page.locator("[name=storage]").press("End")
    [remote] = [float(row["median"]) for row in cells if row["storage"] == "s3"]
    assert (shown(page, "median"), page.inner_text("#count")) == ([round(remote)], "1 of 9 cells")
    page.click("text=Show all")
    page.wait_for_selector("text=9 of 9 cells")


def test_standings_faults_and_all_that_is_not_real_are_marked(page):
    standings = page.locator(f"{ROWS} .tag").all_inner_texts()
    assert sorted(standings) == ["failed", "invalid", "undecided", "undecided", "unsupported"]
    for text in ("Stand-in data", "real cifar10", "Emulated network", "17.3", "Emulated accelerator"):
        assert text in page.inner_text("#notice")
    for row in read_table(VERSION1 / "measurements.csv"):
        assert row["repetition"] != "1" or row["reason"] in page.inner_text("#not-ok")
    assert page.locator("#claims li").count() == 26
    assert (
        page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth > 1000)") == [True] * 3
    )


def test_config_keys_in_the_advice_are_set_as_code(page):
    assert "epochs" in page.locator("#findings code").all_inner_texts()
    assert "`" not in page.text_content("#findings") + page.text_content("#claims")


def test_class_names_stay_text(page, results):
    assert page.locator("script").count() == 1
    assert f"[{CLASSES}]" in page.inner_text("#config")
    assert {row["filter"] for row in read_table(results / "measurements.csv")} == {"", f"'{CLASSES}"}
    stored = rewrite_measurements(copy_of_version1(results.parent, "tables"), iter)
    assert set(ResultsFolder(stored).measurements["filter"].dropna()) == {CLASSES}


def test_two_thousand_cells_work_on_a_dark_phone(browser, tmp_path):
    def multiplied(rows):
        plain = [row for row in rows if row["status"] == "ok" and row["library"] == "webdataset"]
        return (row | {"batch_size": size, "samples_per_s": size} for size in range(1, 668) for row in plain)

    folder = ResultsFolder(rewrite_measurements(copy_of_version1(tmp_path), multiplied))
    tabulate_measurements(folder.plan, folder.measurements)
    write_report(folder.plan, [])
    phone = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    with opened(browser, folder.plan.results.report, **phone) as page:
        assert page.locator(ROWS).count() == 2001
        page.click("button[name=median]")
        page.select_option("[name=batch_size]", "500")
        assert shown(page, "median") == [500] * 3
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 26)"


@pytest.mark.parametrize(
    ("speeds", "noise", "sentence"),
    [
        (
            (2000, 1000, 500),
            (0.99, 1, 1.01),
            "PyTorch is the fastest of 3 on 010. PyTorch reached 2,000 samples/s",
        ),
        (
            (2000, 1000, 500),
            (0.99, 1, 1.01),
            "2.00 times (1.96 to 2.05) the best of WebDataset, and 4.00 times",
        ),
        (
            (1000, 1020, 500),
            (0.99, 1, 1.01),
            "WebDataset and PyTorch are equivalent, and the fastest of 3 on 010.",
        ),
        ((1000, 1200, 900), (0.5, 1, 1.5), "undecided which of WebDataset, PyTorch and SPDL is the fastest"),
        ((2000, 1000, 500), (1,), "PyTorch is the fastest of 3 on 010."),
        ((2000, 1000, 500), (1,), "from unfiltered to filtered multiplies the speed by 0.50."),
    ],
)
def test_the_findings_say_only_what_the_repetitions_bear_out(speeds, noise, sentence):
    speed = dict(zip(("pytorch", "webdataset", "spdl"), speeds, strict=True))
    grid = {"dataset": "010", "library": list(speed), "filtered": [False, True]}
    rows = made_up(
        grid | {"samples_per_s": lambda row: speed[row["library"]] / (1 + row["filtered"])}, noise=noise
    )
    found = findings(rows, summary(rows, "sustained"), Style(Plan.from_folder(VERSION1)))
    assert sentence in " ".join(f"{finding.headline} {finding.detail}" for finding in found)


@pytest.mark.parametrize(
    ("costs", "cause"), [((1, 2), "spends less CPU time on a sample"), ((1, 1), "waits less")]
)
def test_the_lead_is_put_down_to_cpu_time_or_to_waiting(costs, cause):
    fast, slow = {"library": "pytorch", "samples_per_s": 2000}, {"library": "spdl"}
    rows = made_up(
        *(
            grid | {"dataset": "010", "cpu_s_per_1k": cost}
            for grid, cost in zip((fast, slow), costs, strict=True)
        )
    )
    found = findings(rows, summary(rows, "sustained"), Style(Plan.from_folder(VERSION1)))
    assert found[1].headline == f"PyTorch leads SPDL mainly because it {cause}."


def test_a_leaders_one_slow_repetition_makes_no_winner_of_a_library_that_another_beats():
    speed = {"webdataset": 1800, "spdl": 1700, "pytorch": 1000}
    rows = made_up(
        {"dataset": "010", "library": list(speed), "samples_per_s": lambda row: speed[row["library"]]}
    )
    rows.loc[0, "steady_samples_per_s"] = 900
    found = findings(rows, summary(rows, "sustained"), Style(Plan.from_folder(VERSION1)))
    assert found[0].headline == "It is undecided which of WebDataset and SPDL is the fastest of 3 on 010."


@pytest.mark.parametrize("stored", REFERENCE, ids=lambda folder: folder.name)
def test_the_reference_figures_are_what_their_measurements_give(stored, reports):
    folder = reports[stored.name].parent
    drawn = {path.stem for path in (folder / "figures").rglob("*.png")}
    assert drawn == {path.stem for path in (stored / "figures").rglob("*.csv")}
    for path in stored.glob("figures/**/*.csv"):
        assert_same_table(path, folder / path.relative_to(stored))
    assert "In every cell: </p>" not in reports[stored.name].read_text()


def test_a_folder_is_like_itself():
    output = command("compare", VERSION1, VERSION1, "--fail-slower", "90")
    assert output.count("  1.00  ") == 6 + 2  # cells, and libraries
    for text in (
        "The set-up was the same.",
        "Passed",
        "Stand-in data",
        "the accelerator and the link",
    ):
        assert text in output
