site_name: darts-cz
site_description: Data augmentation for the Darts forecasting library
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: "*.py"
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [pymdownx.highlight: { noclasses: true }, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            filters: ["!^_"]
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - install.md
  - From a table:
      - forecaster.md
      - planning.md
      - recipes.md
      - cli.md
      - tables.md
  - With Darts models:
      - models.md
      - auto.md
      - analog.md
      - compare.md
      - augmenters.md
      - gallery.md
      - simulate.md
      - advanced.md
  - Measurements:
      - benchmarks.md
      - speed.md
      - reproduction.md
  - api.md
