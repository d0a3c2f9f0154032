name: network
libraries: [hub, deeplake, webdataset, squirrel]
repetitions: 10
datasets:
  random:
    kind: random
    filter: ['0', '13']
    count: 2000
storage:
  local: {kind: local}
  s3: {kind: minio, rtt_ms: 17.3, jitter_ms: 1.3}
  minio: {kind: minio, rtt_ms: 59.2, jitter_ms: 58.5}
  no_delay: {kind: minio}
  mbit400: {kind: minio, rtt_ms: 17.3, jitter_ms: 1.3, mbit_per_s: 400.0}
  mbit150: {kind: minio, rtt_ms: 17.3, jitter_ms: 1.3, mbit_per_s: 150.0}
experiments:
  round_trip:
  - dataset: [random]
    storage: [local, no_delay, s3, minio]
    workers: [0]
    start: [cold]
    epochs: [2]
  bandwidth:
  - dataset: [random]
    storage: [local, s3, mbit400, mbit150]
    workers: [0]
    start: [cold]
    epochs: [2]
device: auto
speed: sustained
