name: today
libraries: [pytorch, torchdata, ffcv, hub, deeplake, webdataset, squirrel, torchdata_nodes, litdata, mosaic,
  hf_datasets, lance, grain, spdl, s3connector, dali]
repetitions: 5
datasets:
  random:
    kind: random
    filter: ['0', '1', '2', '3', '4', '5', '6', '7', '8', '9']
    count: 2000
storage:
  local: {kind: local}
  s3: {kind: minio, rtt_ms: 17.3, jitter_ms: 1.3}
experiments:
  workers:
  - dataset: [random]
    workers: [0, 1, 2]
  ranks:
  - dataset: [random]
    workers: [1]
    ranks: [1, 2]
  filtering:
  - dataset: [random]
    workers: [1]
    filtered: [false, true]
  network:
  - dataset: [random]
    storage: [local, s3]
    start: [cold]
    epochs: [2]
device: auto
speed: sustained
