# All libraries from the local disk, stock and tuned. photos.py makes the photos and the mosaics.
name: today
libraries:
  [pytorch, torchdata, ffcv, hub, deeplake, webdataset, squirrel,
   torchdata_nodes, litdata, mosaic, hf_datasets, lance, grain, spdl, dali, ray_data]
repetitions: 3
passes: 2

datasets:
  cifar10: {if_missing: fail}
  photos: {kind: unlabelled, path: data/raw/photos}
  mosaics: {kind: unlabelled, path: data/raw/mosaics}
  shrunk_mosaics: {kind: unlabelled, path: data/raw/mosaics, store_size: 256}

experiments:
  photos: {dataset: [photos], batch_size: [32], tuning: [stock, tuned]}
  # The control for what the workers' queue does to the paper's estimate.
  no_workers: {dataset: [photos], library: [pytorch], batch_size: [32], workers: [0]}
  small:
    - {dataset: [cifar10], library: [pytorch], tuning: [stock]}
    - {dataset: [cifar10], library: [pytorch], tuning: [tuned], decoder: [pillow, simplejpeg]}
    - {dataset: [cifar10], library: [ffcv, dali, spdl], tuning: [tuned]}
  large:
    - &large {dataset: [mosaics], batch_size: [16], library: [pytorch], decoder: [torchvision, pillow]}
    - {<<: *large, tuning: [tuned], decoder: [pillow, draft]}
    - {<<: *large, tuning: [tuned], decoder: [pillow], library: [ffcv, dali]}
    - {<<: *large, tuning: [tuned], decoder: [pillow], dataset: [shrunk_mosaics]}
