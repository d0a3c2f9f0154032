# yaml-language-server: $schema=../workflow/schemas/config.schema.yaml
# Five video decoders under the DataLoader: which give the right frames, and how fast. It needs no data.
# The first data set is H.264 in MP4 with a key frame every 30, and each of the others changes one thing.
name: video
libraries: [pytorch]
repetitions: 1
ceilings: false  # a decoder's ceiling is the decoder itself
timeout_s: 30

datasets:
  h264: &h264 {kind: numbered_videos, clips: 8}
  hevc: {<<: *h264, codec: hevc}
  vp9: {<<: *h264, codec: vp9}
  av1: {<<: *h264, codec: av1}
  keyframe_every_2: {<<: *h264, keyframe_interval: 2}
  keyframe_every_250: {<<: *h264, keyframe_interval: 250}
  avi: {<<: *h264, container: avi}
  variable_rate: {<<: *h264, variable_rate: true}
  rotated: {<<: *h264, rotation: 90}
  bt709: {<<: *h264, colours: bt709}
  full_range: {<<: *h264, colours: full_range}

experiments:
  decoders:
    - &grid
      dataset: [h264, hevc, vp9, av1, keyframe_every_2, keyframe_every_250, avi, variable_rate, rotated, bt709, full_range]
      decoder: [pyav, torchcodec, torchcodec_approximate, opencv, decord]
      batch_size: [8]
      workers: [2]
      tuning: [tuned]
      consumer: [none]
    - {<<: *grid, dataset: [h264], storage: [s3]}
