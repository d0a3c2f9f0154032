"""Labels in a table give the same samples however it was saved, or else a message that names the cause."""

import json
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from layouts import parquet_file, pets, write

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


@pytest.mark.parametrize("none", ["NaN", "#DIV/0!", "#NAME?"])
def test_numbers_as_numpy_writes_them_keep_their_values(tmp_path, none):
    _, listing = read(tmp_path, {"a.csv": f"id,label\n007,3.000e+00\n010,1.0E+01\n011,{none}\n012,3"})
    assert (listing.numbers, len(listing.skipped)) == ([3, 10], 1)


def test_a_word_among_numbers_is_pointed_out(tmp_path):
    _, listing = read(tmp_path, {"a.csv": "id,label\n007,3\n010,10\n011,unsure\n012,3"})
    assert listing.numbers is None and "but 'unsure' is not" in listing.notes[0]


def test_nothing_is_left_out_in_silence(tmp_path):
    text = "id,label\ngone,cat\n007,cat\n007,cat\n010,cat \n011,\n"
    labels, listing = read(tmp_path, {"labels.csv": text})
    assert labels == {"train/007.jpg": "cat", "train/010.jpg": "cat"}
    assert listing.skipped == [
        ("gone", "it is missing (line 2 of labels.csv)"),
        ("011", "it has no label (line 6 of labels.csv)"),
    ]
    notes = " ".join(listing.notes)
    assert all(words in notes for words in ("repeat another", "train/012.jpg", "one class"))


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (csv("id,age,size", "{id},2,1"), "any of the columns age, size could be labels"),
        (csv("id,cat,dog", "{id},1,1"), "only 0 of 4 rows have a single 1 in the columns cat, dog"),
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


@pytest.mark.parametrize(
    ("header", "more", "no", "yes"),
    [
        ("filename, b, a, c", "", " 0", " 1"),
        ("image,b,a,c", "", "0.0", "1.0"),
        ("id,b,a,c", "", "False", "TRUE"),
        ("id,b,a,c", "", "0.000e+00", "1.000e+00"),
        ("id,b,a,c,width,empty", ",96,", "", "1"),
        ("filename,box,target,text", "", "0", "1"),
        ("filename,x,y,w", "", "0", "1"),
        ("filename,A,a,b", "", "0", "1"),
    ],
)
def test_a_column_for_each_class_gives_the_classes(tmp_path, header, more, no, yes):
    classes = [name.strip() for name in header.split(",")[1:4]]
    places = dict(zip(LABELS, [0, 1, 0, 0], strict=True))
    rows = [[f"{id}.jpg", *(yes if own == place else no for own in range(3))] for id, place in places.items()]
    rows[0][3] = "0"
    text = "\n".join([header, *(",".join(row) + more for row in rows)])
    labels, listing = read(tmp_path, {"train/_classes.csv": text})
    assert labels == {f"train/{id}.jpg": classes[place] for id, place in places.items()}
    assert (listing.classes, listing.numbers, listing.skipped) == (classes, None, [])


def test_a_row_with_several_ones_or_none_is_skipped_and_named(tmp_path):
    files = {f"train/n{number}.jpg": JPEG for number in range(4)}
    text = "id,cat,dog\n007,1,1\n010,0,0\n011,0,1\n012,1,0\n" + "".join(f"n{n},1,0\n" for n in range(4))
    labels, listing = read(tmp_path, files | {"a.csv": text})
    assert (len(labels), labels["train/011.jpg"]) == (6, "dog")
    assert listing.skipped == [
        ("007", "it has several labels (line 2 of a.csv)"),
        ("010", "it has no label (line 3 of a.csv)"),
    ]


def test_a_stray_value_or_a_row_of_totals_takes_no_class_away(tmp_path):
    files = {f"train/n{number}.jpg": JPEG for number in range(20)}
    text = "id,cat,dog,fox\n007,0,0,1\n010,1,0,?\n" + "".join(
        f"n{n},{n % 2},{1 - n % 2},0\n" for n in range(20)
    )
    labels, listing = read(tmp_path, files | {"a.csv": text + "Total,11,10,1"})
    assert (len(labels), labels["train/007.jpg"]) == (21, "fox")
    assert listing.skipped == [
        ("010", "a class's column holds neither 0 nor 1 (line 3 of a.csv)"),
        ("Total", "it is missing (line 24 of a.csv)"),
    ]


@pytest.mark.parametrize(
    ("text", "given", "classes"),
    [
        (csv("id,label,a,b", "{id},x,0,1"), {}, ["x"]),
        (csv("id,target,benign", "{id},0,1"), {}, ["0"]),
        (csv("id,target,a,b", "{id},1,1,0"), {}, ["1"]),
        (csv("id,cat,dog", "{id},0,1"), {"label_column": "dog"}, ["1"]),
    ],
)
def test_a_column_that_is_named_as_the_labels_wins_over_flags(tmp_path, text, given, classes):
    assert read(tmp_path, {"a.csv": text}, **given)[1].classes == classes


def metadata(classes=None, **columns):
    return parquet_file({"file_name": [f"{id}.jpg" for id in LABELS], **columns}, classes)


@pytest.mark.parametrize(
    ("name", "given"),
    [("train/metadata.parquet", {}), ("train.parquet", {}), ("v2.parquet", {"labels": "v2.parquet"})],
)
def test_a_table_may_be_in_parquet(tmp_path, name, given):
    content = metadata(label=list(LABELS.values()), taken=[date(2020, 1, 1)] * 4)
    assert read(tmp_path, {name: content}, **given)[0] == EXPECTED


def test_the_hubs_names_and_numbers_of_such_a_table_are_kept(tmp_path):
    labels, listing = read(
        tmp_path, {"train/metadata.parquet": metadata(["z", "y", "x"], label=[2, 0, -1, 2])}
    )
    assert (list(labels.values()), listing.classes, listing.numbers) == (list("xzx"), list("zyx"), [0, 1, 2])
    assert listing.skipped == [("011.jpg", "it has no label (line 3 of train/metadata.parquet)")]


def test_captions_in_parquet_give_no_labels(tmp_path):
    labels, listing = read(tmp_path, {"train/metadata.parquet": metadata(text=list("abcd"))})
    assert (labels, len(listing.entries)) == ({}, 4)
    assert "No labels were taken from train/metadata.parquet" in listing.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (metadata(label=list("abab"))[:-9], "metadata.parquet: it is damaged"),
        (metadata(objects=[{"bbox": [[1, 2, 3, 4]]}] * 4), "'objects' holds boxes"),
        (metadata(label=[[1, 2]] * 4), "line 1 has several labels"),
        (metadata(["a"], label=[0, 0, 0, 1]), "the label 1 is none of its 1 classes"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_a_bad_table_in_parquet_is_named(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, {"train/metadata.parquet": content})
