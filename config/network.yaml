# yaml-language-server: $schema=../workflow/schemas/config.schema.yaml
# What the network costs: round trip and bandwidth, one at a time, and what a filter saves.
name: network
libraries: [hub, deeplake, webdataset, squirrel]
repetitions: 3

datasets:
  random: {count: 1000}

storage:
  # With the default's s3 (17.3 ms) and minio (59.2 ms), at unlimited bandwidth.
  no_delay: {kind: minio}
  gigabit: {kind: minio, rtt_ms: 17.3, jitter_ms: 1.3, mbit_per_s: 1000}
  mbit400: {kind: minio, rtt_ms: 17.3, jitter_ms: 1.3, mbit_per_s: 400}
  mbit150: {kind: minio, rtt_ms: 17.3, jitter_ms: 1.3, mbit_per_s: 150}

experiments:
  round_trip: &cold {dataset: [random], storage: [local, no_delay, s3, minio], workers: [0], start: [cold], epochs: [2]}
  bandwidth: {<<: *cold, storage: [local, gigabit, mbit400, mbit150]}
  remote_filter: {<<: *cold, storage: [no_delay], filtered: [false, true]}
