-- Optuna's tables clash with MLflow's, so it gets a database of its own.
CREATE DATABASE optuna;
