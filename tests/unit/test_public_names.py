"""The imports that released docs offer."""

import pkgutil

import pytest

RELEASED_NAMES = {
    "loaderbench": "Batch Library Request Resumable S3Access Sample Samples",
    "loaderbench.api": "Batch Library Request Resumable Sample",
    "loaderbench.libraries.pytorch": "ImageFiles PyTorch",
    "loaderbench.libraries.dali": "DALI",
    "loaderbench.libraries.deeplake": "DeepLake",
    "loaderbench.libraries.ffcv": "FFCV",
    "loaderbench.libraries.grain": "Grain",
    "loaderbench.libraries.hf_datasets": "HFDatasets",
    "loaderbench.libraries.hub": "Hub",
    "loaderbench.libraries.lance": "Lance",
    "loaderbench.libraries.litdata": "LitData",
    "loaderbench.libraries.mosaic": "Mosaic",
    "loaderbench.libraries.s3connector": "S3Connector",
    "loaderbench.libraries.spdl": "SPDL",
    "loaderbench.libraries.squirrel": "Squirrel",
    "loaderbench.libraries.torchdata": "Torchdata",
    "loaderbench.libraries.torchdata_nodes": "TorchdataNodes",
    "loaderbench.libraries.webdataset": "WebDataset",
    "loaderbench.libraries.shared.loading": "collate",
}


@pytest.mark.parametrize("module", RELEASED_NAMES)
def test_a_released_import_still_works(module):
    assert set(RELEASED_NAMES[module].split()) <= set(dir(pkgutil.resolve_name(module)))
