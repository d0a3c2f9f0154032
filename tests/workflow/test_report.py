"""Run `loaderbench report` and `compare`, and read report.html in a real browser."""

import re
import shutil
from collections import Counter

import pytest
from browser import chromium, opened
from stored import (
    REFERENCE,
    VERSION1,
    command,
    copy_measurements,
    copy_of_version1,
    read_table,
    redraw_unrendered,
    rewrite_measurements,
)

from loaderbench.analysis.tables.folder import ResultsFolder
from loaderbench.analysis.tables.summary import SETTINGS
from loaderbench.jobs.rules.publish import redraw, tabulate_measurements
from loaderbench.report.page import write_report

ROWS = "#leaderboard tbody:not([hidden]) tr.cell:not([hidden])"
RATIO = ("ratio", "ratio_low", "ratio_high")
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
    ("name", "words"), [("real", "paper's 26 claims"), ("today", "16 loaders on photos from the local disk")]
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
        assert "about 40%" in text and "'" not in text and re.search(r"\+\d+% \(\+\d+% to \+\d+%\)", text)
        assert "Figure 7" in page.locator(".topic:has(#claim-8) figcaption").inner_text()
        assert page.locator("a[href='https://arxiv.org/abs/2209.13705']").count() == 1
        order = [
            int(text.partition(".")[0]) for text in page.locator(".topic li > p > strong").all_inner_texts()
        ]
        assert order == sorted(order)
        assert all(text.endswith(".") for text in page.locator(".versus dd").all_inner_texts())
        for claim in read_table(reports["real"].with_name("claims.csv")):
            tag = page.locator(f"#claim-{claim['claim']} .tag").text_content()
            if claim["verdict"] == "contradicted":
                assert tag == {"proxy": "did not recur here", "direct": "does not hold"}[claim["basis"]]


def test_a_run_that_only_resumes_leads_with_the_times_to_resume(browser, reports):
    bars = read_table(reports["resume"].parent / "figures" / "resume.csv")
    wanted = sorted(float(bar["median"]) for bar in bars if bar["storage"] == "s3")
    with opened(browser, reports["resume"]) as page:
        times = f"in {wanted[0]:.2f} to {wanted[-1]:.2f} s."
        where = "on photos over an emulated 17.3 ms round trip"
        assert page.inner_text("h1") == f"6 libraries resume exactly {where}, {times}"
        assert len(shown(page, "resume_s")) == len(bars)
        assert numbers_in(page, ".chart .number") == pytest.approx(wanted, rel=0.005)


def test_a_cache_and_a_weak_shuffle_show_on_the_row(browser, reports):
    with opened(browser, reports["resume"]) as page:
        page.locator("[name=storage]").press("End")
        rows = {row.locator("th").inner_text(): row.locator(".caution") for row in page.locator(ROWS).all()}
        assert rows["LitData"].all_inner_texts() == ["cached", "weak shuffle"]
        assert rows["DALI"].count() == 0


def test_each_row_has_its_ratio_to_the_dataloader_as_the_table_of_comparisons_has_it(browser, reports):
    pairs = read_table(reports["today"].with_name("comparisons.csv"))
    wanted = [
        "{:.2f}× {verdict} {:.2f} to {:.2f}".format(*(float(pair[name]) for name in RATIO), **pair)
        for pair in pairs
        if pair["against"] == "pytorch"
    ]
    with opened(browser, reports["today"]) as page:
        texts = [" ".join(text.split()) for text in page.locator(f"{ROWS} .against").all_inner_texts()]
        assert sorted(text for text in texts if "×" in text) == sorted(wanted) and len(wanted) >= 30
        assert "tuned DataLoader" in page.inner_text("h1")
        assert "95% interval of" in page.inner_text("#answer")
        assert "Emulated" not in page.inner_text("#answer")


@pytest.mark.parametrize("name", ["real", "today"])
def test_each_of_our_words_is_explained_once_in_the_part_where_it_first_appears(browser, reports, name):
    with opened(browser, reports[name]) as page:
        parts = page.locator("header, aside, section").all()
        for word in ("DataLoader", "stock", "cell", "consumer", "sustained"):
            first = next(
                part
                for part in parts
                if word in part.text_content().lower().replace("dataloader", "DataLoader")
            )
            assert (
                first.locator("dfn", has_text=word).count() == page.locator("dfn", has_text=word).count() == 1
            )


def test_a_phone_has_the_key_readable_figures_and_the_title_of_the_rows_in_view(browser, reports, results):
    phone = {"viewport": {"width": 375, "height": 667}}
    with opened(browser, reports["real"], **phone) as page:
        assert page.locator(".key").is_visible()
        page.locator(".board").evaluate("board => board.scrollTop = 200")
        board, title = (page.locator(selector).first.bounding_box() for selector in (".board", ".group th"))
        assert title["y"] > board["y"]
    with opened(browser, results / "report.html", **phone) as page:
        picture = page.locator("img").first
        width = int(picture.get_attribute("width"))
        assert picture.bounding_box()["width"] == width
        page.get_by_label("Enlarge").first.press("Space")
        assert picture.bounding_box()["width"] == 1.5 * width


def test_failed_invalid_outdated_and_unfinished_cells_show_on_the_first_screen(browser, results, tmp_path):
    def spoilt(rows):
        for row in rows:
            if (row["library"], row["repetition"]) != ("pytorch", "3"):
                yield row | {"outdated": str(row["library"] == "webdataset").lower()}

    report = redraw_unrendered(rewrite_measurements(shutil.copytree(results, tmp_path / "copy"), spoilt))
    with opened(browser, report) as page:
        tags = page.locator("#answer .tag").all_inner_texts()
        assert {"Unfinished run", "Outdated cells", "failed", "invalid"} <= set(tags)
        assert "WebDataset (outdated)" in page.inner_text(".chart")
        assert "3 repetitions are not measured yet" in page.inner_text("#notice")
        assert page.locator(f"{ROWS} .outdated").count() == 3
        for status in ("failed", "invalid"):
            row = page.locator(f"{ROWS}:has(.tag.{status})")
            assert (row.locator("[data-column]").count(), row.locator(".against").inner_text()) == (0, "")


def test_a_page_without_any_speed_says_so(browser, results, tmp_path):
    def only_faults(rows):
        return (row for row in rows if row["status"] != "ok")

    report = redraw_unrendered(rewrite_measurements(shutil.copytree(results, tmp_path / "copy"), only_faults))
    with opened(browser, report) as page:
        assert page.inner_text("h1") == "2 of 3 cells gave no speed."
        assert page.locator(".chart").count() == 0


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
    standings = page.locator(f"{ROWS} .tag:not(.caution)").all_inner_texts()
    assert sorted(standings) == [*["among the fastest"] * 2, "failed", "invalid", "unsupported"]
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


@pytest.mark.parametrize("stored", REFERENCE, ids=lambda folder: folder.name)
def test_a_reference_page_has_the_answer_and_the_numbers_that_its_measurements_give(stored, reports):
    published, redrawn = (
        (folder / "report.html").read_text() for folder in (stored, reports[stored.name].parent)
    )
    for pattern in ("<h1>.*</h1>", r'data-value=".*?">([\d,.]+)', r'id="figure-.*?"', r"<dd>.*?</dd>"):
        assert re.findall(pattern, redrawn) == re.findall(pattern, published) != []
    assert "In every cell: </p>" not in redrawn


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
