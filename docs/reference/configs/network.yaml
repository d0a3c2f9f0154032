# Object storage: all libraries on real photos, then round trip and bandwidth one at a time. photos.py makes the photos.
name: network
libraries:
  [pytorch, torchdata, hub, deeplake, webdataset, squirrel,
   torchdata_nodes, litdata, mosaic, hf_datasets, lance, grain, spdl, s3connector, dali, ray_data]
repetitions: 3

datasets:
  photos: {kind: unlabelled, path: data/raw/photos}

storage:
  # With the default's s3 (17.3 ms) and minio (59.2 ms), at unlimited bandwidth.
  no_delay: {kind: minio}
  mbit400: {kind: minio, rtt_ms: 17.3, jitter_ms: 1.3, mbit_per_s: 400}
  mbit150: {kind: minio, rtt_ms: 17.3, jitter_ms: 1.3, mbit_per_s: 150}

experiments:
  # One epoch, since a library with a cache would read the second from disk.
  object_storage: {dataset: [photos], storage: [s3], batch_size: [32], start: [cold], tuning: [stock, tuned]}
  round_trip: &cold
    dataset: [random]
    library: [hub, deeplake, webdataset, squirrel]
    storage: [local, no_delay, s3, minio]
    workers: [0]
    start: [cold]
    epochs: [2]
  bandwidth: {<<: *cold, storage: [local, s3, mbit400, mbit150]}
