from mlflow_bym2.cli import main

main()
