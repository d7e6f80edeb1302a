title: convbook
author: The convbook contributors
copyright: "2027"
only_build_toc_files: true

# `make address URL=...` fills this in, and copies it to the notebooks.
repository:
  url: ""
  branch: main
  path_to_book: book

execute:
  execute_notebooks: force
  allow_errors: false
  timeout: -1

parse:
  myst_enable_extensions: [colon_fence, dollarmath]

html:
  home_page_in_navbar: true

sphinx:
  extra_extensions:
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx-mathjax-offline
  local_extensions:
    always_run: book/_ext
    api_page: book/_ext
    two_at_once: book/_ext
  config:
    nb_execution_raise_on_error: true
    nb_execution_show_tb: true
    nb_merge_streams: true
    myst_heading_anchors: 3
    autodoc_typehints: none
    default_role: code
    napoleon_use_ivar: true
    html_theme_options:
      launch_buttons: {}
      navbar_persistent: []  # the sidebar has the search button
