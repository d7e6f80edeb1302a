format: jb-book
root: intro
parts:
  - caption: The papers
    chapters:
      - file: alexnet
      - file: nin
      - file: densenet
  - caption: In practice
    chapters:
      - file: scaling
  - caption: Reference
    chapters:
      - file: reference/command-line
      - file: reference/models
      - file: reference/data
      - file: reference/training
      - file: reference/devices
      - file: reference/run-folder
      - file: reference/benchmarks
      - file: reference/api
      - file: reference/contributing
