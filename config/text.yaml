# yaml-language-server: $schema=../workflow/schemas/config.schema.yaml
# Seven loaders of text: which guarantees each keeps. It needs no data: the text and its tokenizer are stand-ins.
name: text
libraries: [memmap, hf_datasets, hf_no_buffer, grain, litdata, mosaic, megatron, zephon]
timeout_s: 60

adapters:
  # As its docs admit, a shuffle buffer is lost in a resume. This shuffles only the shards.
  hf_no_buffer: {base: hf_datasets, options: {shuffle_buffer: 1}}

datasets:
  blocks: &text {kind: generated_text, documents: 4000, length: 128}
  online: {<<: *text, documents: 2000, packing: online}
  mixture: {<<: *text, documents: 2000, weights: [5, 2, 3]}
  online_mixture: {<<: *text, documents: 1000, weights: [5, 2, 3], packing: online}

experiments:
  guarantees:
    - &grid {dataset: [blocks, online, mixture, online_mixture], batch_size: [16], workers: [2], ranks: [2]}
    - {<<: *grid, dataset: [blocks], storage: [s3]}
