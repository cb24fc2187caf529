"""The devices and numerical libraries that the model runs on."""
