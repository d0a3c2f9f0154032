# yaml-language-server: $schema=../workflow/schemas/config.schema.yaml
# A run that names no config file takes this one: half the default's data, and two passes.
passes: 2

datasets:
  random: {count: 1000}
  cifar10: {limit: 5000}
  coco: {limit: 150}
