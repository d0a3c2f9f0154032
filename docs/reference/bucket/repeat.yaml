name: bucket
libraries: [pytorch, torchdata, hub, deeplake, webdataset, squirrel, torchdata_nodes, litdata, mosaic,
  hf_datasets, lance, grain, spdl, s3connector, dali, ray_data]
repetitions: 3
datasets:
  photos: {kind: unlabelled, path: data/raw/photos}
storage:
  s3: {kind: minio, rtt_ms: 17.3, jitter_ms: 1.3}
experiments:
  photos:
  - dataset: [photos]
    storage: [s3]
    batch_size: [32]
    start: [cold]
    tuning: [stock, tuned]
device: auto
speed: sustained
