name: real
libraries: [pytorch, torchdata, ffcv, hub, deeplake, webdataset, squirrel]
repetitions: 5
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
  coco:
    kind: coco
    limit: 300
    filter: [pizza, couch, cat]
    path: data/raw/coco
storage:
  local: {kind: local}
  s3: {kind: minio, rtt_ms: 17.3, jitter_ms: 1.3}
  minio: {kind: minio, rtt_ms: 59.2, jitter_ms: 58.5}
experiments:
  fig2:
  - dataset: [random]
    workers: [0]
  fig3:
  - dataset: [random]
    workers: [0, 2]
  fig4:
  - dataset: [cifar10]
    batch_size: [32, 64, 128]
  fig5:
  - dataset: [coco]
    batch_size: [1, 2, 4]
  fig6:
  - dataset: [random]
    workers: [0, 1, 2]
  fig7:
  - dataset: [random]
    workers: [1]
    ranks: [1, 2]
  fig8:
  - dataset: [random]
    workers: [0]
    consumer: [none, h100]
  fig9:
  - dataset: [random]
    workers: [0]
    filtered: [false, true]
  fig10:
  - dataset: [random]
    library: [hub, deeplake, webdataset, squirrel]
    storage: [local, s3, minio]
    workers: [0]
    start: [cold]
    epochs: [2]
  coco_filter:
  - dataset: [coco]
    library: [torchdata, webdataset]
    batch_size: [4]
    workers: [0]
    filtered: [false, true]
  remote_filter:
  - dataset: [random]
    library: [hub, deeplake, webdataset, squirrel]
    storage: [s3]
    workers: [0]
    filtered: [false, true]
    start: [cold]
    epochs: [2]
  appendix:
  - dataset: [cifar10]
    batch_size: [32, 64, 128]
  - dataset: [coco]
    batch_size: [1, 2, 4]
  - dataset: [random]
    workers: [0, 1, 2]
  - dataset: [random]
    workers: [1]
    ranks: [1, 2]
  - dataset: [random]
    workers: [0]
    filtered: [false, true]
device: auto
speed: sustained
