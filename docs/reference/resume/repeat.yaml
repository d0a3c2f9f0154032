name: resume
libraries: [torchdata_nodes, litdata, mosaic, hf_datasets, grain, dali]
repetitions: 3
passes: 1
datasets:
  photos: {kind: unlabelled, path: data/raw/photos}
storage:
  local: {kind: local}
  s3: {kind: minio, rtt_ms: 17.3, jitter_ms: 1.3}
experiments:
  resume:
  - dataset: [photos]
    storage: [local, s3]
    batch_size: [32]
    tuning: [tuned]
    resume: [true]
device: auto
speed: sustained
