# yaml-language-server: $schema=../workflow/schemas/config.schema.yaml
# A run that names no config file takes this one: two passes, and half of RANDOM and COCO.
# Half of CIFAR-10 would fit into one of Hub's chunks, and leave its second worker idle.
passes: 2

datasets:
  random: {count: 1000}
  coco: {limit: 150}
