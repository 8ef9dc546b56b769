site_name: Episodica
site_description: Simulate, fit and decode episodic memory.
use_directory_urls: false  # so that the built site also opens from disk

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from the web; Pygments colours the code instead
  navigation_depth: 2
  search_index_only: true  # docs/search.js does the searching
extra_css: [site.css, code.css]
extra_javascript: [search.js]

hooks: [docs/generate.py]
exclude_docs: |
  generate.py
  __pycache__/
watch: [src, CHANGELOG.md, CONTRIBUTING.md]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            heading_level: 3
            members_order: source
            filters: ["!^_"]
            separate_signature: true
            show_signature_annotations: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { toc_depth: 3 }

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Overview: index.md
  - Installing: install.md
  - Tutorials:
      - tutorials/simulate.md
      - tutorials/port.md
      - tutorials/fit.md
      - tutorials/cmr.md
      - tutorials/decode.md
  - Simulate:
      - experiments.md
      - circuits.md
      - inside.md
      - sleep.md
      - simulate-associates.md
      - calibrate.md
      - simulate-recall.md
      - engine.md
      - emergent.md
  - Analyse:
      - trials.md
      - fit.md
      - models.md
      - statistics.md
      - recall.md
      - recall-layouts.md
      - cmr.md
      - decode.md
      - targets.md
  - Run:
      - files.md
      - long-runs.md
      - sweeps.md
      - clusters.md
      - performance.md
  - Reproductions:
      - TEACH: papers/teach.md
      - The hippocampus: papers/hippocampus.md
      - Sleep replay: papers/sleep.md
      - Statistical learning: papers/statistical-learning.md
      - The testing effect: papers/testing-effect.md
      - Reinstatement: papers/reinstatement.md
  - Look up:  # written by docs/generate.py
      - reference/commands.md
      - reference/settings.md
      - reference/network.md
      - reference/api.md
      - reference/emergent-names.md
  - Develop:
      - architecture.md
      - contributing.md
      - changelog.md
