bundle:
  name: code-reviewer-read-only
  description: Tools that read a repository and cannot change it.

tools:
  - module: tool-filesystem
    config:
      allowed_write_paths: []
  - module: tool-search
    config:
      exclude: [node_modules, target, dist]
