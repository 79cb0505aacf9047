policy:
  # An operator's choice of model wins without a conflict.
  "bundle.md:providers.*.config.default_model": preserve-local
