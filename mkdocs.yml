site_name: CBCTCorrection
theme:
  name: readthedocs
  highlightjs: false # It would be fetched from the internet.
use_directory_urls: false # So that the site can be read from a folder.
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How to:
      - how-to/correct.md
      - how-to/batch.md
      - how-to/dose.md
      - how-to/commission.md
      - how-to/train.md
      - how-to/compare.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/slicer.md
      - reference/formats.md
      - reference/dicom.md
      - reference/folders.md
      - reference/finding-scans.md
      - reference/metrics.md
      - glossary.md
  - Method and evidence:
      - method/shading.md
      - method/results.md
      - method/guidance.md
      - method/registration.md
      - method/dose.md
      - method/papers.md
      - method/simulation.md
      - method/speed.md
  - For developers:
      - development.md
      - add-a-network.md
