"""The files of a model folder. `open_model_folder`, in training/upgrade.py, opens one for use."""
