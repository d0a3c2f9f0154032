"""The settings of every recipe."""

from typing import Any

SOURCE = "images"  # a folder, or s3://bucket/prefix
ANNOTATIONS = "instances_train.json"  # the file or the folder of the labels
OPTIONS: dict[str, Any] = {}  # for the layout's own function
VALIDATION: str | None = None  # laid out as SOURCE is
VALIDATION_ANNOTATIONS = "instances_val.json"
VALIDATION_OPTIONS: dict[str, Any] = {}
STORE = "converted"  # holds classes.json, and what the loader reads
BATCH_SIZE = 64
WORKERS = 2
SIZE = 224
FLIP = 0.5
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

# A joined file keeps only the branches that these select.
DETECTION = False  # boxes, not classes
LAYOUT = ""  # unlabelled, table, parquet, shards, voc or yolo; by default class folders, or COCO for boxes
ARCHIVE = ""  # a zip or a tar that the paths above lead into
RANDOM_CROP = True
CUTOUT = 0  # the side of a square that is blanked
STORE_SIZE = 0  # the shorter side of the stored images, if they are shrunk
IN_PLACE = True  # whether a loader of loose files reads yours, and not copies
TUNED = True
DECODER = "pillow"  # or torchvision, draft, simplejpeg, opencv or torchcodec
TRANSFORM: Any = None  # your own function from a Pillow image to a tensor
TRANSFORM_TAKES_TARGET = False  # it then gets the JPEG's bytes and the target, and returns both
PUBLIC_BUCKET = ""  # one that is read without credentials
REQUESTER_PAYS = False
