# All libraries that read from S3, stock and tuned, over the emulated link. photos.py makes the photos.
name: bucket
libraries:
  [pytorch, torchdata, hub, deeplake, webdataset, squirrel,
   torchdata_nodes, litdata, mosaic, hf_datasets, lance, grain, spdl, s3connector, dali, ray_data]
repetitions: 3

datasets:
  photos: {kind: unlabelled, path: data/raw/photos}

experiments:
  # One epoch, since a library with a cache would read the second from disk.
  photos: {dataset: [photos], storage: [s3], batch_size: [32], start: [cold], tuning: [stock, tuned]}
