name: mlflow-bym2
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - ".[postgres,s3]"
