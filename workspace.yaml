load_from:
  - python_module:
      module_name: kg_pipeline.defs.definitions
      location_name: kg_pipeline
