# Stopping in the middle of an epoch, with the libraries that can resume. photos.py makes the photos.
name: resume
libraries: [torchdata_nodes, litdata, mosaic, hf_datasets, grain, dali]
repetitions: 3
passes: 1

datasets:
  photos: {kind: unlabelled, path: data/raw/photos}

experiments:
  resume: {dataset: [photos], storage: [local, s3], batch_size: [32], tuning: [tuned], resume: [true]}
