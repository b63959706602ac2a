site_name: unsmear
site_description: Recover a distribution from noisy measurements, with honest uncertainty.
theme:
  name: material
  font: false
plugins:
  - search
  - cyclopts
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false}
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
markdown_extensions:
  - tables
  - pymdownx.superfences
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - Using it:
      - choosing.md
      - examples.md
      - uncertainty.md
      - command-line.md
      - files.md
      - regression.md
      - joint.md
      - from-r.md
  - Methods:
      - likelihood.md
      - wavelet.md
      - spectral.md
      - fourier.md
  - Measurements:
      - accuracy.md
      - speed.md
  - Reference:
      - api.md
      - cli-reference.md
      - architecture.md
