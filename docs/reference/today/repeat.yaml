name: today
libraries: [pytorch, torchdata, ffcv, hub, deeplake, webdataset, squirrel, torchdata_nodes, litdata, mosaic,
  hf_datasets, lance, grain, spdl, dali, ray_data]
repetitions: 3
passes: 2
datasets:
  random:
    kind: random
    filter: ['0', '13']
    count: 2000
  cifar10:
    kind: cifar10
    limit: 10000
    filter: [dog, truck]
    path: data/raw/cifar10
  photos: {kind: unlabelled, path: data/raw/photos}
  mosaics: {kind: unlabelled, path: data/raw/mosaics}
  shrunk_mosaics: {kind: unlabelled, store_size: 256, path: data/raw/mosaics}
storage:
  local: {kind: local}
experiments:
  photos:
  - dataset: [photos]
    batch_size: [32]
    tuning: [stock, tuned]
  random:
  - dataset: [random]
    tuning: [stock, tuned]
  no_workers:
  - dataset: [random]
    library: [pytorch, torchdata, ffcv, hub, deeplake, webdataset, squirrel]
    workers: [0]
  small:
  - dataset: [cifar10]
    library: [pytorch]
  - dataset: [cifar10]
    library: [pytorch]
    tuning: [tuned]
    decoder: [pillow, simplejpeg]
  - dataset: [cifar10]
    library: [ffcv, dali, spdl]
    tuning: [tuned]
  large:
  - dataset: [mosaics]
    library: [pytorch]
    batch_size: [16]
    decoder: [torchvision, pillow]
  - dataset: [mosaics]
    library: [pytorch]
    batch_size: [16]
    tuning: [tuned]
    decoder: [pillow, draft]
  - dataset: [mosaics]
    library: [ffcv, dali]
    batch_size: [16]
    tuning: [tuned]
  - dataset: [shrunk_mosaics]
    library: [pytorch]
    batch_size: [16]
    tuning: [tuned]
device: auto
speed: sustained
