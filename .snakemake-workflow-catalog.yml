usage:
  mandatory-flags:
    desc: >-
      First install the loaderbench package, with pip, beside Snakemake. It builds each library's environment
      itself, so neither conda nor Apptainer is used.
    flags: --cores 8
  software-stack-deployment:
    conda: false
    apptainer: false
    apptainer+conda: false
    report: true
