# What the link costs the paper's packed formats: round trip and bandwidth, one at a time.
name: network
libraries: [hub, deeplake, webdataset, squirrel]
# The claims on the network are about ratios of small increases, which five repetitions leave open.
repetitions: 10

storage:
  # With the default's s3 (17.3 ms) and minio (59.2 ms), at unlimited bandwidth.
  no_delay: {kind: minio}
  mbit400: {kind: minio, rtt_ms: 17.3, jitter_ms: 1.3, mbit_per_s: 400}
  mbit150: {kind: minio, rtt_ms: 17.3, jitter_ms: 1.3, mbit_per_s: 150}

experiments:
  round_trip: &cold {dataset: [random], storage: [local, no_delay, s3, minio], workers: [0], start: [cold], epochs: [2]}
  bandwidth: {<<: *cold, storage: [local, s3, mbit400, mbit150]}
