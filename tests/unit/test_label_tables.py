"""Labels in a table give the same samples however it was saved, or else a message that names the cause."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from layouts import pets, write

from loaderbench.datasets.inspection import find
from loaderbench.errors import UserError

JPEG = pets(1)[0].file()
LABELS = {"007": "cat", "010": "guinea pig", "011": "cat", "012": "dog, small"}
IMAGES = {f"train/{id}.jpg": JPEG for id in LABELS}
EXPECTED = {f"train/{id}.jpg": label for id, label in LABELS.items()}


def read(root, files, **given):
    listing = find({"path": str(write(root, IMAGES | files)), **given}).listing
    return {
        source: listing.classes[label] for source, label, _ in listing.entries if listing.classes
    }, listing


@given(
    delimiter=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    mark=st.sampled_from(["", "\ufeff"]),
    title=st.sampled_from(
        [[], [["Labels, as of May"]], [["Our pets", ""], [""], ["Exported", "1 May 2026"]]]
    ),
    header=st.sampled_from([["id", "label"], ["Image Name", "CLASS"], ["file", "animal"], None]),
    name_of=st.sampled_from(
        [str, "{}.JPG".format, "C:\\pets\\train\\{}.jpg".format, lambda id: str(int(id))]
    ),
    is_reversed=st.booleans(),
    quotes_all=st.booleans(),
    padding=st.sampled_from([[], [""], ["", ""]]),
    has_gaps=st.booleans(),
)
def test_each_way_of_saving_gives_the_same_labels(
    tmp_path_factory,
    delimiter,
    ending,
    mark,
    title,
    header,
    name_of,
    is_reversed,
    quotes_all,
    padding,
    has_gaps,
):
    rows = [*[header] * bool(header), *([name_of(id), label] for id, label in LABELS.items())]
    rows = [row[::-1] if is_reversed else row for row in rows]
    if has_gaps:
        rows = [one for row in rows for one in (row, ["", ""])]
    lines = [
        delimiter.join(f'"{cell}"' if quotes_all or delimiter in cell else cell for cell in row + padding)
        for row in (title if header else title[:1]) + rows
    ]
    labels, listing = read(tmp_path_factory.mktemp("set"), {"Labels.CSV": mark + ending.join(lines) + ending})
    assert (labels, listing.skipped) == (EXPECTED, [])


def csv(header, row):
    return "\n".join([header, *(row.format(id=id, label=f'"{label}"') for id, label in LABELS.items())])


@pytest.mark.parametrize(
    ("files", "given"),
    [
        ({"train.csv": csv(",id,width,label", "7,{id},10,{label}"), "test.csv": "id\n007\n"}, {}),
        (
            {"trainLabels.csv": csv("id,label", "{id},{label}"), "test/007.jpg": JPEG, "test/010.jpg": JPEG},
            {},
        ),
        ({"a.csv": csv("id,label", "{id},{label}"), "classes.csv": "id,name\n7,a\n10,b\n"}, {}),
        ({"a.csv": csv("id,label", "{id},{label}"), "sample_submission.csv": csv("id,label", "{id},x")}, {}),
        ({"a.csv": csv("id,label", "{id},{label}"), "b.csv": csv("id,label", "{id},x")}, {"labels": "a.csv"}),
        ({"a.csv": csv("id,colour,sort", "{id},red,{label}")}, {"label_column": "Sort"}),
        ({"a.csv": csv("file,label", "{id}.png,{label}")}, {}),
        ({"a.csv": 'id,image_id,label\n12,7,cat\n11,10,guinea pig\n10,11,cat\n7,12,"dog, small"'}, {}),
        ({"train.txt": csv("", "train/{id}.jpg {label}")}, {}),
        ({"a.jsonl": "\n\n".join(json.dumps({"Label": one, "image": id}) for id, one in LABELS.items())}, {}),
    ],
)
def test_the_right_file_and_columns_are_taken(tmp_path, files, given):
    assert read(tmp_path, files, **given)[0] == EXPECTED


def test_numbers_as_spreadsheets_write_them(tmp_path):
    labels, listing = read(tmp_path, {"1.jpg": JPEG, "labels.csv": "1,2\n7,2.0\n10,10\n11,#N/A\n"})
    assert (list(labels.values()), listing.classes) == (["2", "10"], ["2", "10"])
    assert list(read(tmp_path, {}, split="")[0]) == ["1.jpg"]


def test_nothing_is_left_out_in_silence(tmp_path):
    text = "id,label\ngone,cat\n007,cat\n007,cat\n010,Cat \n011,\n"
    labels, listing = read(tmp_path, {"labels.csv": text})
    assert labels == {"train/007.jpg": "cat", "train/010.jpg": "cat"}
    assert listing.skipped == [
        ("gone", "it is missing (line 2 of labels.csv)"),
        ("011", "it has no label (line 6 of labels.csv)"),
    ]
    notes = " ".join(listing.notes)
    assert all(
        words in notes for words in ("'cat' and 'Cat'", "repeat another", "train/012.jpg", "one class")
    )


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (csv("id,cat,dog", "{id},0,1"), "any of the columns cat, dog could be labels"),
        (csv("file,taken", "{id}.jpg,2020-{id}"), "each image has its own value"),
        (csv("file_name,text", "{id}.jpg,{label}"), "No labels were taken from a.csv"),
        (csv("epoch,loss", "{id},0.5"), "No labels were taken from a.csv"),
    ],
)
def test_other_tables_give_no_labels(tmp_path, text, note):
    labels, listing = read(tmp_path, {"a.csv": text})
    assert (labels, len(listing.entries)) == ({}, 4)
    assert note in " ".join(listing.notes)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": "id,label\n007,cat\n010,café".encode("cp1252")}, "line 3 is not UTF-8. Save it as UTF-8"),
        ({"a.csv": "id,label\n007,cat".encode("utf-16")}, "line 1 is not UTF-8"),
        ({"a.csv": "id,label\n007,cat".encode("utf-16-le")}, "UTF-16"),
        ({"a.csv": 'id,label\n007,cat\n010,"dog\n011,cat\n'}, "line 3 has a quote that is not closed"),
        ({"a.csv": "id,label\n007,cat\n010,dog, small\n"}, "line 3 has 3 values for 2 columns"),
        ({"a.csv": "id,label\n007,cat\n007,dog\n"}, "line 3 gives train/007.jpg a second label"),
        ({"a.csv": "file,label,xmin\n007.jpg,cat,1\n"}, "'xmin' holds boxes"),
        ({"a.csv": "file,x,y,w,h,label\n007.jpg,1,1,5,5,cat\n"}, "'x' holds boxes"),
        ({"a.csv": "file,label\n007.jpg,\"['a', 'b']\"\n"}, "line 2 has several labels"),
        ({"labels.csv": "id,label\na,cat\n"}, "no row names one of the images. Line 2"),
        ({"a.jsonl": '{"image": "007", "label": 1}\n{"image": "010", label}'}, "line 2 is no JSON"),
        ({"a.jsonl": '{"image": "007", "label": [1, 2]}'}, "line 1 has several labels"),
        ({"a.csv": csv("id,label", "{id},x"), "b.csv": csv("id,label", "{id},y")}, "both a.csv and b.csv"),
    ],
)
def test_a_bad_table_is_named_with_its_line(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, files)


def test_a_bad_table_does_not_spoil_class_folders(tmp_path):
    write(tmp_path, {"cat/1.jpg": JPEG, "dog/1.jpg": JPEG, "notes.csv": b"caf\xe9"})
    listing = find({"path": str(tmp_path)}).listing
    assert listing.classes == ["cat", "dog"] and "notes.csv" in listing.notes[0]
