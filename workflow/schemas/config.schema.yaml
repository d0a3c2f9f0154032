# Written by `python -m loaderbench.plan.reference`.
$defs:
  AdapterSettings:
    additionalProperties: false
    description: A further name for `libraries`.
    properties:
      base:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The built-in library that it varies.
      file:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: 'A plugin: a Python file with one subclass of `Library`.'
      options:
        anyOf:
        - {additionalProperties: true, type: object}
        - {type: 'null'}
        default: {}
        description: Values for the adapter's options.
      python:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: An interpreter of your own. No environment is built.
      requirements:
        anyOf:
        - items:
            type: [string, number]
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: []
        description: Packages or checkouts to install over the lock.
    title: AdapterSettings
    type: object
  Archive:
    additionalProperties: false
    properties:
      sha256:
        anyOf:
        - pattern: ^[0-9a-f]{64}$
          type: [string, number]
        - {type: 'null'}
        description: Its checksum.
      url:
        anyOf:
        - pattern: ^https?://
          type: [string, number]
        - {type: 'null'}
        description: Where a `.zip` or `.tar.gz` file lies.
    title: Archive
    type: object
  AutoSettings:
    additionalProperties: false
    description: The kind is found from the files. This is the default where there is a `path`.
    properties:
      anonymous:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path that is public: use no credentials.'
      clips:
        anyOf:
        - {type: integer}
        - {type: 'null'}
        default: null
        description: The same, if the files are videos.
      encoding:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The same, if the files are text.
      end_token:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The same, if the files are text.
      endpoint_url:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: For an `s3://` path. By default `AWS_ENDPOINT_URL`, else AWS.
      filter:
        anyOf:
        - items:
            type: [string, number]
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: []
        description: The classes that a `filtered` cell keeps, by name.
      frames:
        anyOf:
        - {type: integer}
        - {type: 'null'}
        default: null
        description: The same, if the files are videos.
      if_missing:
        anyOf:
        - {const: fail, type: string}
        - {type: 'null'}
        default: fail
        description: There is nothing to download or to stand in.
      image_column:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The column or field of the images, if that is in doubt.
      images:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: Take only the images in this folder below `path`.
      kind:
        anyOf:
        - {const: auto, type: string}
        - {type: 'null'}
      label_column:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The column or field of the labels, if that is in doubt.
      labels:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The file of labels below `path`, if that is in doubt.
      length:
        anyOf:
        - {type: integer}
        - {type: 'null'}
        default: null
        description: The same, if the files are text.
      limit:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Take at most so many images or videos, keeping the classes' shares, or documents of each source.
      limit_tokens:
        anyOf:
        - {type: integer}
        - {type: 'null'}
        default: null
        description: The same, if the files are text.
      packing:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The same, if the files are text.
      path:
        anyOf:
        - minLength: 1
          type: [string, number]
        - {type: 'null'}
        description: A folder, a zip, a tar or a Parquet file, on disk or at `s3://`. It is only read.
      pattern:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The same, if the files are text.
      profile:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: 'For an `s3://` path: a profile in your AWS files.'
      requester_pays:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path whose owner bills the reader: agree to pay.'
      seed:
        anyOf:
        - {minimum: 0, type: integer}
        - {type: 'null'}
        default: 0
        description: Decides the sample, the stored order and any generated pixels.
      size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: 224
        description: The side of a loaded image, in pixels.
      split:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: By default the training split, else the only one.
      store_format:
        anyOf:
        - {const: jpeg, type: string}
        - {type: 'null'}
        default: null
        description: '`jpeg` re-encodes all but plain RGB JPEGs. It changes the pixels.'
      store_keyframe_interval:
        anyOf:
        - {type: integer}
        - {type: 'null'}
        default: null
        description: The same, if the files are videos.
      store_size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies whose shorter side is shrunk to this. It changes the pixels.
      stride:
        anyOf:
        - {type: integer}
        - {type: 'null'}
        default: null
        description: The same, if the files are videos.
      text_column:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The same, if the files are text.
      tokenizer:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The same, if the files are text.
      transform:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: '`paper`, `imagenet` or `file.py:function`. By default `paper` for RANDOM, CIFAR-10 and boxes, else `imagenet`.'
    title: AutoSettings
    type: object
  Cifar10Settings:
    additionalProperties: false
    description: This reads CIFAR-10 in its binary or its Python layout. The splits are `train` and `test`.
    properties:
      anonymous:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path that is public: use no credentials.'
      archives:
        anyOf:
        - items: {$ref: '#/$defs/Archive'}
          minItems: 1
          type: array
        - {$ref: '#/$defs/Archive'}
        - {type: 'null'}
        default: null
        description: What to download in place of the official archives, say from a mirror.
      endpoint_url:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: For an `s3://` path. By default `AWS_ENDPOINT_URL`, else AWS.
      filter:
        anyOf:
        - items:
            type: [string, number]
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: []
        description: The classes that a `filtered` cell keeps, by name.
      if_missing:
        anyOf:
        - enum: [standin, download, fail]
          type: string
        - {type: 'null'}
        default: fail
        description: What to do if there is no data at `path`.
      images:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: Take only the images in this folder below `path`.
      kind:
        anyOf:
        - {const: cifar10, type: string}
        - {type: 'null'}
      limit:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Take at most so many images or videos, keeping the classes' shares, or documents of each source.
      path:
        anyOf:
        - minLength: 1
          type: [string, number]
        - {type: 'null'}
        description: A folder, a zip, a tar or a Parquet file, on disk or at `s3://`. It is only read.
      profile:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: 'For an `s3://` path: a profile in your AWS files.'
      requester_pays:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path whose owner bills the reader: agree to pay.'
      seed:
        anyOf:
        - {minimum: 0, type: integer}
        - {type: 'null'}
        default: 0
        description: Decides the sample, the stored order and any generated pixels.
      size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: The side of a loaded image, in pixels.
      split:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: By default the training split, else the only one.
      store_format:
        anyOf:
        - {const: jpeg, type: string}
        - {type: 'null'}
        default: null
        description: '`jpeg` re-encodes all but plain RGB JPEGs. It changes the pixels.'
      store_size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies whose shorter side is shrunk to this. It changes the pixels.
      transform:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: '`paper`, `imagenet` or `file.py:function`. By default `paper` for RANDOM, CIFAR-10 and boxes, else `imagenet`.'
    title: Cifar10Settings
    type: object
  CocoSettings:
    additionalProperties: false
    description: 'This reads detection data in COCO''s format: the official set, or any tool''s export.'
    properties:
      anonymous:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path that is public: use no credentials.'
      archives:
        anyOf:
        - items: {$ref: '#/$defs/Archive'}
          minItems: 1
          type: array
        - {$ref: '#/$defs/Archive'}
        - {type: 'null'}
        default: null
        description: What to download in place of the official archives, say from a mirror.
      endpoint_url:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: For an `s3://` path. By default `AWS_ENDPOINT_URL`, else AWS.
      filter:
        anyOf:
        - items:
            type: [string, number]
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: []
        description: The classes that a `filtered` cell keeps, by name.
      if_missing:
        anyOf:
        - enum: [standin, download, fail]
          type: string
        - {type: 'null'}
        default: fail
        description: What to do if there is no data at `path`.
      images:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: Take only the images in this folder below `path`.
      kind:
        anyOf:
        - {const: coco, type: string}
        - {type: 'null'}
      limit:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Take at most so many images or videos, keeping the classes' shares, or documents of each source.
      path:
        anyOf:
        - minLength: 1
          type: [string, number]
        - {type: 'null'}
        description: A folder, a zip, a tar or a Parquet file, on disk or at `s3://`. It is only read.
      profile:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: 'For an `s3://` path: a profile in your AWS files.'
      requester_pays:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path whose owner bills the reader: agree to pay.'
      seed:
        anyOf:
        - {minimum: 0, type: integer}
        - {type: 'null'}
        default: 0
        description: Decides the sample, the stored order and any generated pixels.
      size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: 64
        description: The side of a loaded image, in pixels.
      split:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: By default the training split, else the only one.
      store_format:
        anyOf:
        - {const: jpeg, type: string}
        - {type: 'null'}
        default: null
        description: '`jpeg` re-encodes all but plain RGB JPEGs. It changes the pixels.'
      store_size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies whose shorter side is shrunk to this. It changes the pixels.
      transform:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: '`paper`, `imagenet` or `file.py:function`. By default `paper` for RANDOM, CIFAR-10 and boxes, else `imagenet`.'
    title: CocoSettings
    type: object
  GeneratedTextSettings:
    additionalProperties: false
    description: This text is a stand-in of made-up words. Each source has words and lengths of its own.
    properties:
      documents:
        anyOf:
        - {maximum: 10000000, minimum: 1, type: integer}
        - {type: 'null'}
        default: 4000
        description: How many to generate, of each source.
      end_token:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: What ends a document, if the tokenizer has no usual one.
      filter:
        anyOf:
        - items:
            type: [string, number]
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: []
        description: The classes that a `filtered` cell keeps, by name.
      kind:
        anyOf:
        - {const: generated_text, type: string}
        - {type: 'null'}
      length:
        anyOf:
        - {maximum: 1048576, minimum: 16, type: integer}
        - {type: 'null'}
        default: 1024
        description: How many tokens a row has.
      limit:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Take at most so many images or videos, keeping the classes' shares, or documents of each source.
      limit_tokens:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Take about so many tokens, shared among the sources by their weights.
      packing:
        anyOf:
        - enum: [blocks, online]
          type: string
        - {type: 'null'}
        default: blocks
        description: '`blocks` are cut once, at the ingest. `online` leaves that to the loader.'
      seed:
        anyOf:
        - {minimum: 0, type: integer}
        - {type: 'null'}
        default: 0
        description: Decides the sample, the stored order and any generated pixels.
      size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: The side of a loaded image, in pixels.
      store_format:
        anyOf:
        - {const: jpeg, type: string}
        - {type: 'null'}
        default: null
        description: '`jpeg` re-encodes all but plain RGB JPEGs. It changes the pixels.'
      store_size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies whose shorter side is shrunk to this. It changes the pixels.
      tokenizer:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: A name on the Hugging Face Hub, or a `tokenizer.json` or its folder. By default a stand-in is trained
          on the text.
      transform:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: '`paper`, `imagenet` or `file.py:function`. By default `paper` for RANDOM, CIFAR-10 and boxes, else `imagenet`.'
      weights:
        anyOf:
        - items: {exclusiveMinimum: 0, type: number}
          minItems: 1
          type: array
        - {exclusiveMinimum: 0, type: number}
        - {type: 'null'}
        default: [1]
        description: A weight for each source that is to be generated.
    title: GeneratedTextSettings
    type: object
  Grid:
    additionalProperties: false
    description: Every combination of these lists is a cell.
    properties:
      batch_size:
        anyOf:
        - items: {minimum: 1, type: integer}
          minItems: 1
          type: array
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: [64]
        description: Samples a batch, on each rank.
      consumer:
        anyOf:
        - items:
            type: [string, number]
          minItems: 1
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: [auto]
        description: '`none`, `model`, `a100`, `h100` or milliseconds a sample. `auto` is `model` on a GPU and `none` on a
          CPU.'
      dataset:
        anyOf:
        - items:
            type: [string, number]
          minItems: 1
          type: array
        - type: [string, number]
        - {type: 'null'}
        description: Names from `datasets`.
      decoder:
        anyOf:
        - items:
            type: [string, number]
          minItems: 1
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: [default]
        description: 'What decodes and resizes. A library with its own operators keeps those. For images: `pillow`, `draft`,
          `simplejpeg`, `opencv`, `torchcodec`, `torchvision`. For videos: `pyav`, `torchcodec`, `torchcodec_approximate`,
          `opencv`, `decord` or `file.py:function`. `default` is the first of each.'
      epochs:
        anyOf:
        - items: {minimum: 1, type: integer}
          minItems: 1
          type: array
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: [1]
        description: Epochs in each timed pass.
      filtered:
        anyOf:
        - items: {type: boolean}
          minItems: 1
          type: array
        - {type: boolean}
        - {type: 'null'}
        default: [false]
        description: Whether to keep only the data set's `filter`.
      library:
        anyOf:
        - items:
            type: [string, number]
          minItems: 1
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: Narrows `libraries`.
      max_seconds:
        anyOf:
        - items:
            anyOf:
            - {exclusiveMinimum: 0, type: number}
            - {type: 'null'}
          minItems: 1
          type: array
        - anyOf:
          - {exclusiveMinimum: 0, type: number}
          - {type: 'null'}
        - {type: 'null'}
        default: [null]
        description: May end the timed pass early.
      ranks:
        anyOf:
        - items: {maximum: 64, minimum: 1, type: integer}
          minItems: 1
          type: array
        - {maximum: 64, minimum: 1, type: integer}
        - {type: 'null'}
        default: [1]
        description: Training processes in one `torch.distributed` group.
      resume:
        anyOf:
        - items: {type: boolean}
          minItems: 1
          type: array
        - {type: boolean}
        - {type: 'null'}
        default: [false]
        description: Whether also to stop an epoch midway, and resume it in a new process.
      start:
        anyOf:
        - items:
            enum: [warm, cold]
            type: string
          minItems: 1
          type: array
        - enum: [warm, cold]
          type: string
        - {type: 'null'}
        default: [warm]
        description: '`warm` fills the page cache and makes a warm-up pass; `cold` empties the caches.'
      storage:
        anyOf:
        - items:
            type: [string, number]
          minItems: 1
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: [local]
        description: Names from `storage`.
      tuning:
        anyOf:
        - items:
            enum: [stock, tuned]
            type: string
          minItems: 1
          type: array
        - enum: [stock, tuned]
          type: string
        - {type: 'null'}
        default: [stock]
        description: '`stock` is a library as its docs first show it, and `tuned` its best practice.'
      workers:
        anyOf:
        - items: {maximum: 1024, minimum: 0, type: integer}
          minItems: 1
          type: array
        - {maximum: 1024, minimum: 0, type: integer}
        - {type: 'null'}
        default: [2]
        description: On each rank, as the library understands it.
    title: Grid
    type: object
  ImageFolderSettings:
    additionalProperties: false
    description: Each class has a folder of images. Images that are in no such folders are read without labels.
    properties:
      anonymous:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path that is public: use no credentials.'
      endpoint_url:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: For an `s3://` path. By default `AWS_ENDPOINT_URL`, else AWS.
      filter:
        anyOf:
        - items:
            type: [string, number]
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: []
        description: The classes that a `filtered` cell keeps, by name.
      if_missing:
        anyOf:
        - {const: fail, type: string}
        - {type: 'null'}
        default: fail
        description: There is nothing to download or to stand in.
      images:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: Take only the images in this folder below `path`.
      kind:
        anyOf:
        - {const: imagefolder, type: string}
        - {type: 'null'}
      limit:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Take at most so many images or videos, keeping the classes' shares, or documents of each source.
      path:
        anyOf:
        - minLength: 1
          type: [string, number]
        - {type: 'null'}
        description: A folder, a zip, a tar or a Parquet file, on disk or at `s3://`. It is only read.
      profile:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: 'For an `s3://` path: a profile in your AWS files.'
      requester_pays:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path whose owner bills the reader: agree to pay.'
      seed:
        anyOf:
        - {minimum: 0, type: integer}
        - {type: 'null'}
        default: 0
        description: Decides the sample, the stored order and any generated pixels.
      size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: 224
        description: The side of a loaded image, in pixels.
      split:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: By default the training split, else the only one.
      store_format:
        anyOf:
        - {const: jpeg, type: string}
        - {type: 'null'}
        default: null
        description: '`jpeg` re-encodes all but plain RGB JPEGs. It changes the pixels.'
      store_size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies whose shorter side is shrunk to this. It changes the pixels.
      transform:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: '`paper`, `imagenet` or `file.py:function`. By default `paper` for RANDOM, CIFAR-10 and boxes, else `imagenet`.'
    title: ImageFolderSettings
    type: object
  LocalSettings:
    additionalProperties: false
    description: The data lies on a disk or a shared file system.
    properties:
      kind:
        anyOf:
        - {const: local, type: string}
        - {type: 'null'}
      path:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: Each job copies its data here first, untimed, and expands `$VARIABLES` and `~`.
    title: LocalSettings
    type: object
  MinioSettings:
    additionalProperties: false
    description: Each job starts a real MinIO on loopback, behind an emulated link.
    properties:
      first_byte_ms:
        anyOf:
        - {maximum: 10000, minimum: 0, type: number}
        - {type: 'null'}
        default: 0
        description: How long the service takes to begin each answer, beyond the round trip.
      jitter_ms:
        anyOf:
        - {maximum: 10000, minimum: 0, type: number}
        - {type: 'null'}
        default: 0
        description: The round trip's standard deviation.
      kind:
        anyOf:
        - {const: minio, type: string}
        - {type: 'null'}
      mbit_per_s:
        anyOf:
        - {exclusiveMinimum: 0, type: number}
        - {type: 'null'}
        default: null
        description: The download bandwidth; unlimited if unset.
      rtt_ms:
        anyOf:
        - {maximum: 10000, minimum: 0, type: number}
        - {type: 'null'}
        default: 0
        description: The mean round trip.
    title: MinioSettings
    type: object
  NumberedVideoSettings:
    additionalProperties: false
    description: These videos are generated, with each frame's number drawn in it, in classes named `0` to `3`.
    properties:
      clips:
        anyOf:
        - {maximum: 10000, minimum: 1, type: integer}
        - {type: 'null'}
        default: 1
        description: How many clips an epoch takes of each video.
      codec:
        anyOf:
        - enum: [h264, hevc, vp9, av1, mpeg4]
          type: string
        - {type: 'null'}
        default: h264
        description: How it is encoded.
      colours:
        anyOf:
        - enum: [bt601, bt709, full_range]
          type: string
        - {type: 'null'}
        default: bt601
        description: How colours are stored. The file names all but the first.
      container:
        anyOf:
        - enum: [mp4, mov, mkv, webm, avi]
          type: string
        - {type: 'null'}
        default: mp4
        description: The kind of file.
      count:
        anyOf:
        - {maximum: 100000, minimum: 1, type: integer}
        - {type: 'null'}
        default: 8
        description: How many videos to generate.
      filter:
        anyOf:
        - items:
            type: [string, number]
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: []
        description: The classes that a `filtered` cell keeps, by name.
      frames:
        anyOf:
        - {maximum: 1024, minimum: 1, type: integer}
        - {type: 'null'}
        default: 8
        description: How many frames a clip has.
      height:
        anyOf:
        - {maximum: 2160, minimum: 72, multipleOf: 2, type: integer}
        - {type: 'null'}
        default: 360
        description: In pixels, of a picture of 16:9.
      keyframe_interval:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: 30
        description: A key frame comes every so many frames.
      kind:
        anyOf:
        - {const: numbered_videos, type: string}
        - {type: 'null'}
      length:
        anyOf:
        - {maximum: 131072, minimum: 1, type: integer}
        - {type: 'null'}
        default: 300
        description: How many frames each has.
      limit:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Take at most so many images or videos, keeping the classes' shares, or documents of each source.
      rotation:
        anyOf:
        - {maximum: 270, minimum: 0, multipleOf: 90, type: integer}
        - {type: 'null'}
        default: 0
        description: By how many degrees the file says to turn its frames.
      seed:
        anyOf:
        - {minimum: 0, type: integer}
        - {type: 'null'}
        default: 0
        description: Decides the sample, the stored order and any generated pixels.
      size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: The side of a loaded image, in pixels.
      store_format:
        anyOf:
        - {const: jpeg, type: string}
        - {type: 'null'}
        default: null
        description: '`jpeg` re-encodes all but plain RGB JPEGs. It changes the pixels.'
      store_keyframe_interval:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies with a key frame every so many. It changes the pixels.
      store_size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies whose shorter side is shrunk to this. It changes the pixels.
      stride:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: 4
        description: How far apart those lie, in frames.
      transform:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: '`paper`, `imagenet` or `file.py:function`. By default `paper` for RANDOM, CIFAR-10 and boxes, else `imagenet`.'
      variable_rate:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: Whether the frame rate varies, as a phone's does.
    title: NumberedVideoSettings
    type: object
  ParquetSettings:
    additionalProperties: false
    description: Parquet files hold the images' bytes, as on the Hugging Face Hub.
    properties:
      anonymous:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path that is public: use no credentials.'
      endpoint_url:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: For an `s3://` path. By default `AWS_ENDPOINT_URL`, else AWS.
      filter:
        anyOf:
        - items:
            type: [string, number]
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: []
        description: The classes that a `filtered` cell keeps, by name.
      if_missing:
        anyOf:
        - {const: fail, type: string}
        - {type: 'null'}
        default: fail
        description: There is nothing to download or to stand in.
      image_column:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The column or field of the images, if that is in doubt.
      images:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: Take only the images in this folder below `path`.
      kind:
        anyOf:
        - {const: parquet, type: string}
        - {type: 'null'}
      label_column:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The column or field of the labels, if that is in doubt.
      limit:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Take at most so many images or videos, keeping the classes' shares, or documents of each source.
      path:
        anyOf:
        - minLength: 1
          type: [string, number]
        - {type: 'null'}
        description: A folder, a zip, a tar or a Parquet file, on disk or at `s3://`. It is only read.
      profile:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: 'For an `s3://` path: a profile in your AWS files.'
      requester_pays:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path whose owner bills the reader: agree to pay.'
      seed:
        anyOf:
        - {minimum: 0, type: integer}
        - {type: 'null'}
        default: 0
        description: Decides the sample, the stored order and any generated pixels.
      size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: 224
        description: The side of a loaded image, in pixels.
      split:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: By default the training split, else the only one.
      store_format:
        anyOf:
        - {const: jpeg, type: string}
        - {type: 'null'}
        default: null
        description: '`jpeg` re-encodes all but plain RGB JPEGs. It changes the pixels.'
      store_size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies whose shorter side is shrunk to this. It changes the pixels.
      transform:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: '`paper`, `imagenet` or `file.py:function`. By default `paper` for RANDOM, CIFAR-10 and boxes, else `imagenet`.'
    title: ParquetSettings
    type: object
  RandomSettings:
    additionalProperties: false
    description: The images are uniform noise of 250 × 250 pixels, in classes named `0` to `19`.
    properties:
      count:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: 45000
        description: How many images to generate.
      filter:
        anyOf:
        - items:
            type: [string, number]
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: []
        description: The classes that a `filtered` cell keeps, by name.
      kind:
        anyOf:
        - {const: random, type: string}
        - {type: 'null'}
      limit:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Take at most so many images or videos, keeping the classes' shares, or documents of each source.
      seed:
        anyOf:
        - {minimum: 0, type: integer}
        - {type: 'null'}
        default: 0
        description: Decides the sample, the stored order and any generated pixels.
      size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: The side of a loaded image, in pixels.
      store_format:
        anyOf:
        - {const: jpeg, type: string}
        - {type: 'null'}
        default: null
        description: '`jpeg` re-encodes all but plain RGB JPEGs. It changes the pixels.'
      store_size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies whose shorter side is shrunk to this. It changes the pixels.
      transform:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: '`paper`, `imagenet` or `file.py:function`. By default `paper` for RANDOM, CIFAR-10 and boxes, else `imagenet`.'
    title: RandomSettings
    type: object
  S3Settings:
    additionalProperties: false
    description: The data lies in a bucket on AWS or any other S3 service. Credentials come from boto3's usual chain.
    properties:
      bucket:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        description: Its name. It must exist.
      endpoint_url:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: For a service other than AWS. `AWS_ENDPOINT_URL` is never used.
      kind:
        anyOf:
        - {const: s3, type: string}
        - {type: 'null'}
      prefix:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: loaderbench
        description: Nothing is written outside this folder.
      profile:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: A profile in your AWS files.
      region:
        anyOf:
        - pattern: ^[\w-]+$
          type: [string, number]
        - {type: 'null'}
        default: null
        description: By default the bucket's region, else the profile's.
    title: S3Settings
    type: object
  ShardSettings:
    additionalProperties: false
    description: Tar shards hold the images, each with its label in a `.cls` or `.json` file.
    properties:
      anonymous:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path that is public: use no credentials.'
      endpoint_url:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: For an `s3://` path. By default `AWS_ENDPOINT_URL`, else AWS.
      filter:
        anyOf:
        - items:
            type: [string, number]
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: []
        description: The classes that a `filtered` cell keeps, by name.
      if_missing:
        anyOf:
        - {const: fail, type: string}
        - {type: 'null'}
        default: fail
        description: There is nothing to download or to stand in.
      image_column:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The column or field of the images, if that is in doubt.
      images:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: Take only the images in this folder below `path`.
      kind:
        anyOf:
        - {const: webdataset, type: string}
        - {type: 'null'}
      label_column:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The column or field of the labels, if that is in doubt.
      limit:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Take at most so many images or videos, keeping the classes' shares, or documents of each source.
      path:
        anyOf:
        - minLength: 1
          type: [string, number]
        - {type: 'null'}
        description: A folder, a zip, a tar or a Parquet file, on disk or at `s3://`. It is only read.
      profile:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: 'For an `s3://` path: a profile in your AWS files.'
      requester_pays:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path whose owner bills the reader: agree to pay.'
      seed:
        anyOf:
        - {minimum: 0, type: integer}
        - {type: 'null'}
        default: 0
        description: Decides the sample, the stored order and any generated pixels.
      size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: 224
        description: The side of a loaded image, in pixels.
      split:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: By default the training split, else the only one.
      store_format:
        anyOf:
        - {const: jpeg, type: string}
        - {type: 'null'}
        default: null
        description: '`jpeg` re-encodes all but plain RGB JPEGs. It changes the pixels.'
      store_size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies whose shorter side is shrunk to this. It changes the pixels.
      transform:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: '`paper`, `imagenet` or `file.py:function`. By default `paper` for RANDOM, CIFAR-10 and boxes, else `imagenet`.'
    title: ShardSettings
    type: object
  SourceSettings:
    additionalProperties: false
    description: This is one part of a mixture. What it leaves out comes from its data set.
    properties:
      path:
        anyOf:
        - minLength: 1
          type: [string, number]
        - {type: 'null'}
        description: A folder or a file, on disk or at `s3://`.
      pattern:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: Take the files whose paths match this, such as `*.go`, and not the usual kinds.
      text_column:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The column of JSONL or Parquet files that holds the text.
      weight:
        anyOf:
        - {exclusiveMinimum: 0, type: number}
        - {type: 'null'}
        description: Its share of the mixture, over the sum of all weights.
    title: SourceSettings
    type: object
  TableSettings:
    additionalProperties: false
    description: The labels are in a CSV, TSV, JSONL or Parquet file.
    properties:
      anonymous:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path that is public: use no credentials.'
      endpoint_url:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: For an `s3://` path. By default `AWS_ENDPOINT_URL`, else AWS.
      filter:
        anyOf:
        - items:
            type: [string, number]
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: []
        description: The classes that a `filtered` cell keeps, by name.
      if_missing:
        anyOf:
        - {const: fail, type: string}
        - {type: 'null'}
        default: fail
        description: There is nothing to download or to stand in.
      image_column:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The column or field of the images, if that is in doubt.
      images:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: Take only the images in this folder below `path`.
      kind:
        anyOf:
        - {const: table, type: string}
        - {type: 'null'}
      label_column:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The column or field of the labels, if that is in doubt.
      labels:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The file of labels below `path`, if that is in doubt.
      limit:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Take at most so many images or videos, keeping the classes' shares, or documents of each source.
      path:
        anyOf:
        - minLength: 1
          type: [string, number]
        - {type: 'null'}
        description: A folder, a zip, a tar or a Parquet file, on disk or at `s3://`. It is only read.
      profile:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: 'For an `s3://` path: a profile in your AWS files.'
      requester_pays:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path whose owner bills the reader: agree to pay.'
      seed:
        anyOf:
        - {minimum: 0, type: integer}
        - {type: 'null'}
        default: 0
        description: Decides the sample, the stored order and any generated pixels.
      size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: 224
        description: The side of a loaded image, in pixels.
      split:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: By default the training split, else the only one.
      store_format:
        anyOf:
        - {const: jpeg, type: string}
        - {type: 'null'}
        default: null
        description: '`jpeg` re-encodes all but plain RGB JPEGs. It changes the pixels.'
      store_size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies whose shorter side is shrunk to this. It changes the pixels.
      transform:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: '`paper`, `imagenet` or `file.py:function`. By default `paper` for RANDOM, CIFAR-10 and boxes, else `imagenet`.'
    title: TableSettings
    type: object
  TextSettings:
    additionalProperties: false
    description: Each text file is a document, and so is each line of JSONL and each row of Parquet.
    properties:
      anonymous:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path that is public: use no credentials.'
      encoding:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: utf-8-sig
        description: Of text files and JSONL. This is UTF-8, with or without a mark before it.
      end_token:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: What ends a document, if the tokenizer has no usual one.
      endpoint_url:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: For an `s3://` path. By default `AWS_ENDPOINT_URL`, else AWS.
      filter:
        anyOf:
        - items:
            type: [string, number]
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: []
        description: The classes that a `filtered` cell keeps, by name.
      images:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: Take only the images in this folder below `path`.
      kind:
        anyOf:
        - {const: text, type: string}
        - {type: 'null'}
      length:
        anyOf:
        - {maximum: 1048576, minimum: 16, type: integer}
        - {type: 'null'}
        default: 1024
        description: How many tokens a row has.
      limit:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Take at most so many images or videos, keeping the classes' shares, or documents of each source.
      limit_tokens:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Take about so many tokens, shared among the sources by their weights.
      packing:
        anyOf:
        - enum: [blocks, online]
          type: string
        - {type: 'null'}
        default: blocks
        description: '`blocks` are cut once, at the ingest. `online` leaves that to the loader.'
      path:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: ''
        description: A folder or a file, on disk or at `s3://`. It is only read.
      pattern:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: Take the files whose paths match this, such as `*.go`, and not the usual kinds.
      profile:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: 'For an `s3://` path: a profile in your AWS files.'
      requester_pays:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path whose owner bills the reader: agree to pay.'
      seed:
        anyOf:
        - {minimum: 0, type: integer}
        - {type: 'null'}
        default: 0
        description: Decides the sample, the stored order and any generated pixels.
      size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: The side of a loaded image, in pixels.
      sources:
        anyOf:
        - items: {$ref: '#/$defs/SourceSettings'}
          type: array
        - {$ref: '#/$defs/SourceSettings'}
        - {type: 'null'}
        default: []
        description: Several paths to mix, in place of `path`.
      split:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: By default the training split, else the only one.
      store_format:
        anyOf:
        - {const: jpeg, type: string}
        - {type: 'null'}
        default: null
        description: '`jpeg` re-encodes all but plain RGB JPEGs. It changes the pixels.'
      store_size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies whose shorter side is shrunk to this. It changes the pixels.
      text_column:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: text
        description: The column of JSONL or Parquet files that holds the text.
      tokenizer:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: A name on the Hugging Face Hub, or a `tokenizer.json` or its folder. By default a stand-in is trained
          on the text.
      transform:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: '`paper`, `imagenet` or `file.py:function`. By default `paper` for RANDOM, CIFAR-10 and boxes, else `imagenet`.'
    title: TextSettings
    type: object
  UnlabelledSettings:
    additionalProperties: false
    description: All images of the split are read without labels, whatever their folders. Masks are left out.
    properties:
      anonymous:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path that is public: use no credentials.'
      endpoint_url:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: For an `s3://` path. By default `AWS_ENDPOINT_URL`, else AWS.
      filter:
        anyOf:
        - items:
            type: [string, number]
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: []
        description: The classes that a `filtered` cell keeps, by name.
      if_missing:
        anyOf:
        - {const: fail, type: string}
        - {type: 'null'}
        default: fail
        description: There is nothing to download or to stand in.
      images:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: Take only the images in this folder below `path`.
      kind:
        anyOf:
        - {const: unlabelled, type: string}
        - {type: 'null'}
      limit:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Take at most so many images or videos, keeping the classes' shares, or documents of each source.
      path:
        anyOf:
        - minLength: 1
          type: [string, number]
        - {type: 'null'}
        description: A folder, a zip, a tar or a Parquet file, on disk or at `s3://`. It is only read.
      profile:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: 'For an `s3://` path: a profile in your AWS files.'
      requester_pays:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path whose owner bills the reader: agree to pay.'
      seed:
        anyOf:
        - {minimum: 0, type: integer}
        - {type: 'null'}
        default: 0
        description: Decides the sample, the stored order and any generated pixels.
      size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: 224
        description: The side of a loaded image, in pixels.
      split:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: By default the training split, else the only one.
      store_format:
        anyOf:
        - {const: jpeg, type: string}
        - {type: 'null'}
        default: null
        description: '`jpeg` re-encodes all but plain RGB JPEGs. It changes the pixels.'
      store_size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies whose shorter side is shrunk to this. It changes the pixels.
      transform:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: '`paper`, `imagenet` or `file.py:function`. By default `paper` for RANDOM, CIFAR-10 and boxes, else `imagenet`.'
    title: UnlabelledSettings
    type: object
  UnlabelledVideoSettings:
    additionalProperties: false
    description: All videos of the split are read without labels, whatever their folders.
    properties:
      anonymous:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path that is public: use no credentials.'
      clips:
        anyOf:
        - {maximum: 10000, minimum: 1, type: integer}
        - {type: 'null'}
        default: 1
        description: How many clips an epoch takes of each video.
      endpoint_url:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: For an `s3://` path. By default `AWS_ENDPOINT_URL`, else AWS.
      filter:
        anyOf:
        - items:
            type: [string, number]
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: []
        description: The classes that a `filtered` cell keeps, by name.
      frames:
        anyOf:
        - {maximum: 1024, minimum: 1, type: integer}
        - {type: 'null'}
        default: 8
        description: How many frames a clip has.
      if_missing:
        anyOf:
        - {const: fail, type: string}
        - {type: 'null'}
        default: fail
        description: There is nothing to download or to stand in.
      images:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: Take only the images in this folder below `path`.
      kind:
        anyOf:
        - {const: unlabelled_videos, type: string}
        - {type: 'null'}
      limit:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Take at most so many images or videos, keeping the classes' shares, or documents of each source.
      path:
        anyOf:
        - minLength: 1
          type: [string, number]
        - {type: 'null'}
        description: A folder, a zip, a tar or a Parquet file, on disk or at `s3://`. It is only read.
      profile:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: 'For an `s3://` path: a profile in your AWS files.'
      requester_pays:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path whose owner bills the reader: agree to pay.'
      seed:
        anyOf:
        - {minimum: 0, type: integer}
        - {type: 'null'}
        default: 0
        description: Decides the sample, the stored order and any generated pixels.
      size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: 224
        description: The side of a loaded image, in pixels.
      split:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: By default the training split, else the only one.
      store_format:
        anyOf:
        - {const: jpeg, type: string}
        - {type: 'null'}
        default: null
        description: '`jpeg` re-encodes all but plain RGB JPEGs. It changes the pixels.'
      store_keyframe_interval:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies with a key frame every so many. It changes the pixels.
      store_size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies whose shorter side is shrunk to this. It changes the pixels.
      stride:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: 4
        description: How far apart those lie, in frames.
      transform:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: '`paper`, `imagenet` or `file.py:function`. By default `paper` for RANDOM, CIFAR-10 and boxes, else `imagenet`.'
    title: UnlabelledVideoSettings
    type: object
  VideoSettings:
    additionalProperties: false
    description: Video files lie in a folder for each class, or loose, or beside a table of labels.
    properties:
      anonymous:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path that is public: use no credentials.'
      clips:
        anyOf:
        - {maximum: 10000, minimum: 1, type: integer}
        - {type: 'null'}
        default: 1
        description: How many clips an epoch takes of each video.
      endpoint_url:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: For an `s3://` path. By default `AWS_ENDPOINT_URL`, else AWS.
      filter:
        anyOf:
        - items:
            type: [string, number]
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: []
        description: The classes that a `filtered` cell keeps, by name.
      frames:
        anyOf:
        - {maximum: 1024, minimum: 1, type: integer}
        - {type: 'null'}
        default: 8
        description: How many frames a clip has.
      if_missing:
        anyOf:
        - {const: fail, type: string}
        - {type: 'null'}
        default: fail
        description: There is nothing to download or to stand in.
      image_column:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The column or field of the images, if that is in doubt.
      images:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: Take only the images in this folder below `path`.
      kind:
        anyOf:
        - {const: videos, type: string}
        - {type: 'null'}
      label_column:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The column or field of the labels, if that is in doubt.
      labels:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The file of labels below `path`, if that is in doubt.
      limit:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Take at most so many images or videos, keeping the classes' shares, or documents of each source.
      path:
        anyOf:
        - minLength: 1
          type: [string, number]
        - {type: 'null'}
        description: A folder, a zip, a tar or a Parquet file, on disk or at `s3://`. It is only read.
      profile:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: 'For an `s3://` path: a profile in your AWS files.'
      requester_pays:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path whose owner bills the reader: agree to pay.'
      seed:
        anyOf:
        - {minimum: 0, type: integer}
        - {type: 'null'}
        default: 0
        description: Decides the sample, the stored order and any generated pixels.
      size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: 224
        description: The side of a loaded image, in pixels.
      split:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: By default the training split, else the only one.
      store_format:
        anyOf:
        - {const: jpeg, type: string}
        - {type: 'null'}
        default: null
        description: '`jpeg` re-encodes all but plain RGB JPEGs. It changes the pixels.'
      store_keyframe_interval:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies with a key frame every so many. It changes the pixels.
      store_size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies whose shorter side is shrunk to this. It changes the pixels.
      stride:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: 4
        description: How far apart those lie, in frames.
      transform:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: '`paper`, `imagenet` or `file.py:function`. By default `paper` for RANDOM, CIFAR-10 and boxes, else `imagenet`.'
    title: VideoSettings
    type: object
  VocSettings:
    additionalProperties: false
    description: Each image has an XML file of boxes, in Pascal VOC's format.
    properties:
      anonymous:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path that is public: use no credentials.'
      endpoint_url:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: For an `s3://` path. By default `AWS_ENDPOINT_URL`, else AWS.
      filter:
        anyOf:
        - items:
            type: [string, number]
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: []
        description: The classes that a `filtered` cell keeps, by name.
      if_missing:
        anyOf:
        - {const: fail, type: string}
        - {type: 'null'}
        default: fail
        description: There is nothing to download or to stand in.
      images:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: Take only the images in this folder below `path`.
      kind:
        anyOf:
        - {const: voc, type: string}
        - {type: 'null'}
      limit:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Take at most so many images or videos, keeping the classes' shares, or documents of each source.
      path:
        anyOf:
        - minLength: 1
          type: [string, number]
        - {type: 'null'}
        description: A folder, a zip, a tar or a Parquet file, on disk or at `s3://`. It is only read.
      profile:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: 'For an `s3://` path: a profile in your AWS files.'
      requester_pays:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path whose owner bills the reader: agree to pay.'
      seed:
        anyOf:
        - {minimum: 0, type: integer}
        - {type: 'null'}
        default: 0
        description: Decides the sample, the stored order and any generated pixels.
      size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: 64
        description: The side of a loaded image, in pixels.
      split:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: By default the training split, else the only one.
      store_format:
        anyOf:
        - {const: jpeg, type: string}
        - {type: 'null'}
        default: null
        description: '`jpeg` re-encodes all but plain RGB JPEGs. It changes the pixels.'
      store_size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies whose shorter side is shrunk to this. It changes the pixels.
      transform:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: '`paper`, `imagenet` or `file.py:function`. By default `paper` for RANDOM, CIFAR-10 and boxes, else `imagenet`.'
    title: VocSettings
    type: object
  YoloSettings:
    additionalProperties: false
    description: Each image has a text file of boxes, in YOLO's format.
    properties:
      anonymous:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path that is public: use no credentials.'
      endpoint_url:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: For an `s3://` path. By default `AWS_ENDPOINT_URL`, else AWS.
      filter:
        anyOf:
        - items:
            type: [string, number]
          type: array
        - type: [string, number]
        - {type: 'null'}
        default: []
        description: The classes that a `filtered` cell keeps, by name.
      if_missing:
        anyOf:
        - {const: fail, type: string}
        - {type: 'null'}
        default: fail
        description: There is nothing to download or to stand in.
      images:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: Take only the images in this folder below `path`.
      kind:
        anyOf:
        - {const: yolo, type: string}
        - {type: 'null'}
      labels:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: The YAML file or the list of classes, if there are several.
      limit:
        anyOf:
        - {minimum: 1, type: integer}
        - {type: 'null'}
        default: null
        description: Take at most so many images or videos, keeping the classes' shares, or documents of each source.
      path:
        anyOf:
        - minLength: 1
          type: [string, number]
        - {type: 'null'}
        description: A folder, a zip, a tar or a Parquet file, on disk or at `s3://`. It is only read.
      profile:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: 'For an `s3://` path: a profile in your AWS files.'
      requester_pays:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: false
        description: 'For an `s3://` path whose owner bills the reader: agree to pay.'
      seed:
        anyOf:
        - {minimum: 0, type: integer}
        - {type: 'null'}
        default: 0
        description: Decides the sample, the stored order and any generated pixels.
      size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: 64
        description: The side of a loaded image, in pixels.
      split:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: By default the training split, else the only one.
      store_format:
        anyOf:
        - {const: jpeg, type: string}
        - {type: 'null'}
        default: null
        description: '`jpeg` re-encodes all but plain RGB JPEGs. It changes the pixels.'
      store_size:
        anyOf:
        - {maximum: 4096, minimum: 16, type: integer}
        - {type: 'null'}
        default: null
        description: Store copies whose shorter side is shrunk to this. It changes the pixels.
      transform:
        anyOf:
        - type: [string, number]
        - {type: 'null'}
        default: null
        description: '`paper`, `imagenet` or `file.py:function`. By default `paper` for RANDOM, CIFAR-10 and boxes, else `imagenet`.'
    title: YoloSettings
    type: object
$schema: https://json-schema.org/draft/2020-12/schema
additionalProperties: false
properties:
  adapters:
    anyOf:
    - additionalProperties:
        anyOf:
        - {$ref: '#/$defs/AdapterSettings'}
        - {type: 'null'}
      type: object
    - {type: 'null'}
    default: {}
    description: Further names for `libraries`.
  ceilings:
    anyOf:
    - {type: boolean}
    - {type: 'null'}
    default: true
    description: Also measure reading alone and decoding alone.
  datasets:
    anyOf:
    - additionalProperties:
        anyOf:
        - {$ref: '#/$defs/RandomSettings'}
        - {$ref: '#/$defs/NumberedVideoSettings'}
        - {$ref: '#/$defs/GeneratedTextSettings'}
        - {$ref: '#/$defs/AutoSettings'}
        - {$ref: '#/$defs/ImageFolderSettings'}
        - {$ref: '#/$defs/UnlabelledSettings'}
        - {$ref: '#/$defs/TableSettings'}
        - {$ref: '#/$defs/ParquetSettings'}
        - {$ref: '#/$defs/ShardSettings'}
        - {$ref: '#/$defs/CocoSettings'}
        - {$ref: '#/$defs/VocSettings'}
        - {$ref: '#/$defs/YoloSettings'}
        - {$ref: '#/$defs/Cifar10Settings'}
        - {$ref: '#/$defs/VideoSettings'}
        - {$ref: '#/$defs/UnlabelledVideoSettings'}
        - {$ref: '#/$defs/TextSettings'}
        - {type: 'null'}
      type: object
    - {type: 'null'}
    default: {}
    description: Data sets by name.
  device:
    anyOf:
    - enum: [auto, cpu, cuda]
      type: string
    - {type: 'null'}
    default: auto
    description: '`auto` takes a GPU if there is one.'
  experiments:
    anyOf:
    - additionalProperties:
        anyOf:
        - items: {$ref: '#/$defs/Grid'}
          minItems: 1
          type: array
        - {$ref: '#/$defs/Grid'}
        - {type: 'null'}
      type: object
    - {type: 'null'}
    default: {}
    description: A grid, or a list of grids, by name. Each is a target and gets a figure.
  libraries:
    anyOf:
    - items:
        type: [string, number]
      minItems: 1
      type: array
    - type: [string, number]
    - {type: 'null'}
    description: Built-in libraries, and names from `adapters`.
  min_timed_s:
    anyOf:
    - {minimum: 0, type: number}
    - {type: 'null'}
    default: 2
    description: A warm job makes more passes until it has timed this long.
  name:
    anyOf:
    - type: [string, number]
    - {type: 'null'}
    description: Results go to `results/<name>/`.
  nodes:
    anyOf:
    - {minimum: 1, type: integer}
    - {type: 'null'}
    default: 1
    description: On a cluster, how many timed jobs run at once, on a node each.
  passes:
    anyOf:
    - {maximum: 1000, minimum: 1, type: integer}
    - {type: 'null'}
    default: 3
    description: The fewest timed passes in a warm job.
  pins:
    anyOf:
    - items:
        type: [string, number]
      type: array
    - type: [string, number]
    - {type: 'null'}
    default: []
    description: Requirements that override the locks in every environment.
  refresh:
    anyOf:
    - {type: boolean}
    - {type: 'null'}
    default: false
    description: Measure again the cells that an earlier version measured.
  repetitions:
    anyOf:
    - {maximum: 1000, minimum: 1, type: integer}
    - {type: 'null'}
    default: 1
    description: How many jobs measure each cell.
  retry:
    anyOf:
    - {type: boolean}
    - {type: 'null'}
    default: false
    description: Measure again what ended `failed`, `timeout` or `unavailable`.
  run:
    anyOf:
    - items:
        type: [string, number]
      minItems: 1
      type: array
    - type: [string, number]
    - {type: 'null'}
    default: null
    description: The experiments to run. By default those that your file defines, else all.
  speed:
    anyOf:
    - enum: [sustained, paper]
      type: string
    - {type: 'null'}
    default: sustained
    description: Which estimate the figures and `summary.csv` show.
  storage:
    anyOf:
    - additionalProperties:
        anyOf:
        - {$ref: '#/$defs/LocalSettings'}
        - {$ref: '#/$defs/MinioSettings'}
        - {$ref: '#/$defs/S3Settings'}
        - {type: 'null'}
      type: object
    - {type: 'null'}
    default: {}
    description: Places to read from, by name.
  timeout_s:
    anyOf:
    - {exclusiveMinimum: 0, type: number}
    - {type: 'null'}
    default: 600
    description: The longest wait for set-up or for one batch.
  wait_for_quiet_s:
    anyOf:
    - {minimum: 0, type: number}
    - {type: 'null'}
    default: 15
    description: How long to wait for other load to end before repeating a pass.
  yardstick:
    anyOf:
    - {type: boolean}
    - {type: 'null'}
    default: true
    description: Correct speeds for the machine's drift.
title: Config
type: object
