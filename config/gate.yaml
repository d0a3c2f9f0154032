# yaml-language-server: $schema=../workflow/schemas/config.schema.yaml
# What `loaderbench gate` measures. Its --configfile is merged over this file.
name: gate
# Many short jobs tell more than a few long ones, since each is set against its neighbour.
passes: 2
min_timed_s: 1

datasets:
  random: {count: 500}
  cifar10: {limit: 2500}

experiments:
  # Decoding is most of RANDOM's cost, and the library's own code most of CIFAR-10's.
  gate: {dataset: [random, cifar10], workers: [0, 2]}
