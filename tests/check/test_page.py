"""The check's page shows the findings and real samples in a browser, and asks for nothing."""

import subprocess

import pytest
from browser import chromium, opened
from checking import copy_scripts, python_of, run_check, write_files

HOSTILE = "<img src=x onerror=alert(1)>"
FLAT = f"""
import torch
from torchvision import tv_tensors

class Flat(list):
    classes = None

def sample(number):
    image = torch.zeros(3, 20, 40)
    image[0] = 1 - number / 1000
    mask = torch.zeros(20, 40, dtype=torch.long)
    mask[:, 20:] = 1
    boxes = tv_tensors.BoundingBoxes([[10, 5, 20, 10]], format="XYWH", canvas_size=(20, 40))
    return image, {{"label": 1, "mask": mask, "boxes": boxes}}

def make():
    rows = Flat(map(sample, range(64)))
    rows.classes = ["first", {HOSTILE!r}]
    return torch.utils.data.DataLoader(rows, 4, shuffle=True, collate_fn=lambda rows: tuple(zip(*rows)))
"""
PIXEL = """(image, [x, y]) => {
    const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
    canvas.drawImage(image, 0, 0);
    return Array.from(canvas.getImageData(x, y, 1, 1).data);
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = copy_scripts(tmp_path_factory.mktemp("pages"))
    write_files(folder, {"flat.py": FLAT})
    subprocess.run(
        [python_of(), "-B", "-c", "import pictures; pictures.write_data()"], cwd=folder, check=True
    )
    return folder


def page_of(browser, folder, *arguments, status, **options):
    done = run_check(folder, "--epochs", "1", "--report", "pages/check.html", *arguments)
    assert done.returncode == status, done.stdout + done.stderr
    return opened(browser, folder / "pages" / "check.html", **options)


def test_it_shows_a_fault_and_both_splits_with_trainings_class_names(browser, folder):
    command = "--", "python", "pictures.py", "classes_differ", "faulty"
    with page_of(browser, folder, *command, status=1, viewport={"width": 360, "height": 700}) as page:
        assert page.inner_text("h1") == "1 fault: classes_differ."
        assert "'cow' is 2 in training" in page.inner_text(".finding.fault")
        assert page.locator(".training figure").count() == page.locator(".validation figure").count() == 12
        assert set(page.locator(".validation figcaption").all_inner_texts()) == {"0 ant", "1 bee"}
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_an_image_has_its_pixels_its_mask_its_box_and_its_class_as_text(browser, folder):
    with page_of(browser, folder, "--ignore", "leak", "bad_values", "flat.py:make", status=0) as page:
        figure = page.locator("figure").first
        image, mask = figure.locator("img").all()
        red, *others = image.evaluate(PIXEL, [0, 0])
        assert (red > 230, others) == (True, [0, 0, 255])
        assert [mask.evaluate(PIXEL, [x, 10])[3] > 0 for x in (19, 20)] == [False, True]
        frame, box = image.bounding_box(), figure.locator(".box").bounding_box()
        shares = (
            (box["x"] - frame["x"]) / frame["width"],
            box["width"] / frame["width"],
            box["height"] / frame["height"],
        )
        assert shares == pytest.approx((0.25, 0.5, 0.5), abs=0.02)
        assert figure.locator("figcaption").inner_text() == f"1 {HOSTILE}"


def test_a_row_of_tokens_marks_what_is_trained_on(browser, folder):
    code = "import tokens; tokens.no_labels(False)"
    with page_of(browser, folder, "--", "python", "-c", code, status=0) as page:
        assert page.locator(".tokens").count() == 4
        for row in page.locator(".tokens").all():
            answer, prompt = (
                row.locator(name).first.inner_text().split() for name in (".target", ".context")
            )
            assert (answer[-1], 4 <= len(answer) <= 9, 10 <= len(prompt) <= 20) == ("2", True, True)
