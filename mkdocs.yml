site_name: HARP
site_dir: build/site
use_directory_urls: false
hooks: [docs/_build.py]
exclude_docs: "_*"
not_in_nav: source/*
validation: { omitted_files: warn, anchors: warn, unrecognized_links: warn }
theme:
  name: readthedocs
  highlightjs: false # it would be fetched from another host
nav:
  - index.md
  - Tutorial: tutorial.md
  - Guide: [guide/stages.md, guide/rounds.md, guide/luck.md, guide/environments.md, guide/verdicts.md]
  - How to:
      - how-to/ship-a-recommender.md
      - how-to/manipulation.md
      - how-to/does-a-stage-matter.md
      - how-to/repeat-the-paper.md
  - Results: results.md
  - Data and methods: [data.md, domains.md, own-experiment.md, method.md, baselines.md, harp-plus.md, recommending.md]
  - Your own code: [own-code.md, stages.md, agents.md, chat.md]
  - Closed loops: [simulation.md, environments.md, conversations.md, shop.md, users.md, checking.md, trust.md]
  - Finding out: [tracing.md, asking.md, analysis.md, verdicts.md, studies.md, audit.md]
  - Running it: [settings.md, store.md, scaling.md, performance.md, architecture.md]
  - Reference:
      - Running and reading: reference/experiments.md
      - Interfaces and messages: reference/protocols.md
      - Classes to reuse: reference/agents.md
      - Changelog: source/CHANGELOG.md
