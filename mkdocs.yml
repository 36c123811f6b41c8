site_name: rollcast
site_dir: build/site
use_directory_urls: false # so that the pages open from the disk too
strict: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # which would be fetched from Google
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [build/view] # the folders as they are installed, which `make` lays out
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            show_signature_annotations: true
            members_order: source
            filters: ["!^_"]

nav:
  - index.md
  - Tutorial:
      - tutorial/first-agent.md
  - Guides:
      - Training:
          - guides/training/usage.md
          - guides/training/algorithms.md
          - guides/training/policies.md
          - guides/training/experiments.md
          - guides/training/demonstrations.md
          - guides/training/multi-agent.md
          - guides/training/calf.md
          - guides/training/extending.md
          - guides/training/stable-baselines3.md
      - Environments:
          - guides/environments/environments.md
          - guides/environments/browser.md
          - guides/environments/worlds.md
      - Android:
          - guides/android/android.md
          - guides/android/profiles.md
          - guides/android/redroid.md
      - Operating:
          - guides/operating/operating.md
          - guides/operating/hosts.md
          - guides/operating/dashboard.md
          - guides/operating/view.md
  - Reference:
      - reference/api.md
      - reference/commands.md
      - reference/config.md
      - reference/metrics.md
      - reference/guarantees.md
      - reference/architecture.md
      - reference/protocol.md
      - reference/formats.md
      - reference/glossary.md
  - benchmarks.md
