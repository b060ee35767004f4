site_name: LeanEvolve
site_dir: _site
# Plain .html pages and relative links work under any path prefix, and straight from the disk.
use_directory_urls: false
strict: true
validation:
  absolute_links: warn
  anchors: warn
  unrecognized_links: warn
theme:
  name: readthedocs
  # It would be fetched from another site.
  highlightjs: false
  navigation_depth: 2
markdown_extensions:
  - toc:
      permalink: true
# Adds the home page, the reference, the navigation and the commit stamp.
hooks:
  - scripts/manual.py
